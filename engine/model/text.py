"""The one place where bytes from outside become text."""

import codecs
import functools
import re
from collections.abc import Sequence

import webencodings

# Python counts these as encodings of text, but they are no charsets, and the first two take quadratic time.
_NOT_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")
_CONTEXT_BYTES = 1024
_ISO_2022_SHIFT = b"\x1b$"  # Japanese mail has only seven bits, so it would pass for UTF-8
_XML_DECLARATION = re.compile(rb"""\A\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_HTML_DECLARATION = re.compile(rb"""<meta\s[^<>]*?charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


def decode(content: bytes, label: str | None = None) -> str:
    """Never fails. A byte order mark decides, then a known label, then UTF-8 if it fits, and otherwise chardet."""
    declared = _declared(label)
    if (declared.name == "utf-8") if declared else _ISO_2022_SHIFT not in content:
        try:
            return content.decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            pass
    return _read(content, declared or _detected(content))


def decode_all(pieces: Sequence[bytes], label: str | None = None) -> list[str]:
    """The pieces of one message, such as a form's fields. Those that need detecting are judged together, and once."""
    if declared := _declared(label):
        return [_read(piece, declared) for piece in pieces]
    fits = [is_utf8(piece) for piece in pieces]
    detected = _detected(b" ".join(piece for piece, fit in zip(pieces, fits, strict=True) if not fit))
    return [_read(piece, webencodings.UTF8 if fit else detected) for piece, fit in zip(pieces, fits, strict=True)]


def decode_header(raw: bytes) -> str:
    """HTTP declares Latin-1 for what is not ASCII, but most senders write UTF-8."""
    return raw.decode() if raw.isascii() else decode(raw, "utf-8" if is_utf8(raw) else "latin1")


def is_charset(label: str) -> bool:
    return _declared(label) is not None


def is_utf8(content: bytes) -> bool:
    return _utf8_fault(content) is None


def xml_label(document: bytes) -> str | None:
    return _own_label(document, _XML_DECLARATION)


def _own_label(document: bytes, declaration: re.Pattern[bytes]) -> str | None:
    """A declaration that can be read as ASCII is wrong about UTF-16, and one of UTF-8 only repeats the default."""
    declared = declaration.search(document[:_CONTEXT_BYTES])
    return declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None


def _read(content: bytes, encoding: webencodings.Encoding) -> str:
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):  # the web has no UTF-32
        return content.decode("utf-32", "replace")
    return webencodings.decode(content, encoding)[0]


@functools.lru_cache(maxsize=128)
def _declared(label: str | None) -> webencodings.Encoding | None:
    """In its WHATWG meaning. A charset that browsers lack, such as cp850, has the meaning that Python gives it."""
    if not label:
        return None
    encoding = webencodings.lookup(label) if label.isascii() else None
    if encoding and encoding.name != "replacement":
        # WHATWG reads GBK with the decoder of its superset, which the library does not.
        return webencodings.lookup("gb18030") if encoding.name == "gbk" else encoding
    try:
        codec = codecs.lookup(label)
        "text".encode(codec.name)  # not every codec is for text
    except (LookupError, ValueError):
        return None
    if codec.name in _NOT_CHARSETS:
        return None
    return webencodings.lookup("latin1") if codec.name == "iso8859-1" else webencodings.Encoding(codec.name, codec)


def _detected(content: bytes) -> webencodings.Encoding:
    fault = content.find(_ISO_2022_SHIFT) if content.isascii() else _utf8_fault(content)
    if fault is None or fault < 0:
        return webencodings.UTF8
    if declared := _declared(xml_label(content) or _own_label(content, _HTML_DECLARATION)):
        return declared
    import chardet  # its models take memory that most instances never need

    # It reads a bounded sample, which must hold the bytes in question and begin on a whole character of UTF-32.
    sample = content[max(0, fault - _CONTEXT_BYTES) // 4 * 4 :]
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
    return _declared(found["encoding"]) or webencodings.UTF8


def _utf8_fault(content: bytes) -> int | None:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None
