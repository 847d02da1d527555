"""The one place where bytes from outside become text."""

import webencodings


def decode(content: bytes, label: str | None = None) -> str:
    """Reads a declared label as browsers do. Without one it is UTF-8, the web's default, unless it cannot be."""
    if label and (declared := webencodings.lookup(label)):
        return webencodings.decode(content, declared)[0]
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        import chardet  # its models take memory that most instances never need

        detected = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
        return content.decode(detected["encoding"] or "utf-8", "replace")
