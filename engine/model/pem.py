"""Keys and certificates in PEM form."""

import re

# A block with headers, which only an encrypted key has, holds dashes and is left alone.
_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END \1-----")
_BREAKS = re.compile(r"\s|\\[nr]")
_LINE = re.compile(".{1,64}")


def repaired_pem(text: str) -> str:
    """Gives back the line breaks that a one-line field has turned into spaces or `\\n`, or has dropped."""
    blocks = _BLOCK.findall(text)
    if len(blocks) < max(1, text.count("-----BEGIN ")):
        return text
    lines = []
    for label, body in blocks:
        lines += [f"-----BEGIN {label}-----", *_LINE.findall(_BREAKS.sub("", body)), f"-----END {label}-----"]
    return "\n".join([*lines, ""])
