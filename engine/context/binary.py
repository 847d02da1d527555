"""An item's files, as bytes and as text."""

import codecs
import decimal
import mimetypes
import re
from pathlib import PurePosixPath
from typing import cast

import filetype  # type: ignore[import-untyped]
import webencodings

from engine.model.conversion import as_text, shown
from engine.model.errors import NodeError, Unsupported
from engine.model.text import decode, is_charset
from engine.model.values import Binary, Item, Json, file_size, from_base64, to_base64

BOM = "\ufeff"
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"
_SIGNATURE_BYTES = 1024

# Only the libraries' own tables: the machine's would give other answers on other instances.
_TYPES = mimetypes.MimeTypes()
for _kind in filetype.types:
    if _kind.mime not in _TYPES.types_map_inv[True] and f".{_kind.extension}" not in _TYPES.types_map[True]:
        _TYPES.add_type(_kind.mime, f".{_kind.extension}")
_FILE_TYPES = {
    "audio": ("audio/",),
    "html": ("text/html",),
    "image": ("image/",),
    "json": ("application/json",),
    "pdf": ("application/pdf",),
    "text": ("text/", "application/javascript"),
    "video": ("video/",),
}
_UNITS = ("B", "kB", "MB", "GB")
_THREE_DIGITS = decimal.Context(prec=3, rounding=decimal.ROUND_HALF_UP)  # as JavaScript rounds
# The editor's names for encodings have no hyphens.
_SPELLINGS = (
    (re.compile(r"^win(?:dows)?-?(?=\d+$)"), "cp"),
    (re.compile(r"^iso8859(?=\d)"), "iso8859-"),
    (re.compile(r"^ucs-?2$"), "utf-16-le"),
    (re.compile(r"^utf(16|32)(?=[bl]e$)"), r"utf-\1-"),
    (re.compile(r"^(koi8|mac(?!intosh)|hp)(?=[a-z])"), r"\1-"),
    (re.compile(r"^binary$"), "latin1"),
)


def new_file(content: bytes, name: str = "", mime_type: str = "") -> Binary:
    """A missing type follows from the name or the content, and a missing name from the type."""
    path = PurePosixPath(name)
    mime_type = mime_type or _TYPES.types_map[True].get(path.suffix.lower()) or filetype.guess_mime(content) or ""
    suffix = path.suffix or _TYPES.guess_extension(mime_type) or ""
    file: Binary = {
        "data": to_base64(content),
        "mimeType": mime_type or "text/plain",
        "fileName": path.name or f"file{suffix}",
    }
    if suffix:
        file["fileExtension"] = suffix[1:]
    return with_size_and_type(file)


def with_size_and_type(file: Binary) -> Binary:
    """Adds the fields that follow from the bytes and the MIME type."""
    size = file_size(file)
    file = {**file, "fileSize": _readable_size(size), "bytes": size}
    for name, prefixes in _FILE_TYPES.items():
        if file["mimeType"].startswith(prefixes):
            file["fileType"] = name
            break
    return file


def _readable_size(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, len(_UNITS) - 1)
    return f"{float(_THREE_DIGITS.create_decimal_from_float(size / 1000**power)):g} {_UNITS[power]}"


def content_of(item: Item, name: Json) -> bytes:
    return from_base64(file_of(item, name)["data"])


def file_of(item: Item, name: Json) -> Binary:
    files = item.get("binary", {})
    file = files.get(as_text(name).strip())
    if file is None:
        raise NodeError(f"the item has no file named {shown(name)} (it has: {', '.join(files) or 'none'})")
    return file


def codec_of(encoding: Json) -> str:
    """Python's name for an encoding."""
    name = as_text(encoding or "utf-8").lower()
    for pattern, spelling in _SPELLINGS:
        name = pattern.sub(spelling, name)
    if not is_charset(name):
        raise Unsupported(f"the encoding {shown(encoding)} is not supported")
    try:
        return codecs.lookup(name).name
    except LookupError:  # a label that only browsers know
        return cast(webencodings.Encoding, webencodings.lookup(name)).codec_info.name


def encode_text(text: str, encoding: Json = None) -> bytes:
    codec = codec_of(encoding)
    try:
        return text.encode(codec, "surrogatepass")
    except UnicodeEncodeError as error:
        raise NodeError(f"{shown(text[error.start])} cannot be written in the encoding {codec}") from None


def decode_text(content: bytes, encoding: Json = None) -> str:
    """Without its byte order mark. Refuses what would come out as nonsense."""
    if not encoding:
        if b"\0" in content[:_SIGNATURE_BYTES] and (kind := filetype.guess_extension(content)):
            raise NodeError(f"the file is not text: it is of the type {kind}")
        return decode(content)
    codec = codec_of(encoding)
    text = decode(content, codec.replace("_", "-"))  # as the web spells it
    if _UNREADABLE in text and not _is_valid(content, codec):
        raise NodeError(f'the file is not {codec} text: correct the option "encoding", or remove it')
    return text


def _is_valid(content: bytes, codec: str) -> bool:
    try:
        content.decode(codec)
    except UnicodeDecodeError:
        return False
    return True
