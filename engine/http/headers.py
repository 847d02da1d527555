"""Reads the parameters of Content-Type and Content-Disposition."""

import contextlib
import functools
import re
from email.errors import HeaderParseError
from email.header import decode_header as encoded_words
from urllib.parse import unquote_to_bytes

import webencodings

from engine.model.text import decode, decode_header

# A value without quotes runs to the next semicolon, as browsers have it.
_PARAMETER = re.compile(r'(?:^|;)\s*([\w*-]+)\s*=\s*(?:"((?:\\.|[^"\\])*+)"|([^;]*))')
_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")
_ENCODED_WORDS = re.compile(r"(?:=\?[\w-]+\?[bBqQ]\?[^?]*\?=\s*)+")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


@functools.lru_cache(maxsize=64)
def charset(content_type: str) -> str | None:
    """A header that was sent twice has a comma between its values."""
    return _parameters(content_type).get("charset", "").partition(",")[0].strip("' ") or None


def file_name(disposition: str) -> str:
    """Without any directory. It is empty if the header names no file."""
    parameters = _parameters(disposition)
    return base_name(_extended_name(parameters) or _plain_name(parameters.get("filename", "")))


def base_name(path: str) -> str:
    name = _CONTROLS.sub("", path).replace("\\", "/").rstrip("/").rpartition("/")[2]
    return name if name.strip(".") else ""


def unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda escapes: decode_header(unquote_to_bytes(escapes[0])), text)


def _parameters(header: str) -> dict[str, str]:
    return {
        name.lower(): re.sub(r'\\([\\"])', r"\1", quoted) or bare.strip()
        for name, quoted, bare in reversed(_PARAMETER.findall(header))  # so that the first of a name counts
    }


def _extended_name(parameters: dict[str, str]) -> str:
    """RFC 8187's `filename*=UTF-8''%E2%82%AC.pdf`, which RFC 2231 lets a sender cut into numbered pieces."""
    pieces: list[str] = []
    while piece := parameters.get(f"filename*{len(pieces)}*") or parameters.get(f"filename*{len(pieces)}"):
        pieces.append(piece)
    match (parameters.get("filename*") or "".join(pieces)).split("'", 2):
        case [label, _, name] if label.isascii() and webencodings.lookup(label):
            return decode(unquote_to_bytes(name), label)
        case ["", _, name] | [name]:
            return unescaped(name)
    return ""


def _plain_name(name: str) -> str:
    """Senders escape it as in a URL, or as in a mail."""
    if _ENCODED_WORDS.fullmatch(name):
        with contextlib.suppress(HeaderParseError):
            return "".join(decode(word, label) for word, label in encoded_words(name))
    return unescaped(name)
