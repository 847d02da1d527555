"""An item's files, as bytes and as text."""

import base64
import codecs
import decimal
import mimetypes
import re
from pathlib import PurePosixPath

import filetype  # type: ignore[import-untyped]

from engine.errors import NodeError
from engine.nodes.conversion import as_text
from engine.nodes.parameters import shown
from engine.values import Binary, Item, Json, file_size

BOM = "\ufeff"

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
_WINDOWS_PAGE = re.compile(r"win(?:dows)?-?(?=\d)")
_ENCODING_ALIASES = {"ucs2": "utf-16-le", "ucs-2": "utf-16-le", "utf16le": "utf-16-le", "utf16be": "utf-16-be"}


def new_file(content: bytes, name: str = "", mime_type: str = "") -> Binary:
    """A missing type follows from the name or the content, and a missing name from the type."""
    path = PurePosixPath(name)
    mime_type = mime_type or _TYPES.types_map[True].get(path.suffix.lower()) or filetype.guess_mime(content) or ""
    suffix = path.suffix or _TYPES.guess_extension(mime_type) or ""
    file: Binary = {
        "data": base64.b64encode(content).decode(),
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
    files = item.get("binary", {})
    file = files.get(as_text(name).strip())
    if file is None:
        raise NodeError(f"the item has no file named {shown(name)} (it has: {', '.join(files) or 'none'})")
    return base64.b64decode(file["data"])


def codec_of(encoding: Json) -> str:
    """Python's name for an encoding."""
    name = as_text(encoding or "utf-8").lower()
    try:
        name = codecs.lookup(_ENCODING_ALIASES.get(name) or _WINDOWS_PAGE.sub("cp", name)).name
        "text".encode(name)  # not every codec is for text
    except (LookupError, ValueError):
        raise NodeError(f"the encoding {shown(encoding)} is not supported") from None
    return name


def encode_text(text: str, encoding: Json = None) -> bytes:
    codec = codec_of(encoding)
    try:
        return text.encode(codec, "surrogatepass")
    except UnicodeEncodeError as error:
        raise NodeError(f"{shown(text[error.start])} cannot be written in the encoding {codec}") from None


def decode_text(content: bytes, encoding: Json = None) -> str:
    codec = codec_of(encoding)
    try:
        return content.decode(codec, "surrogatepass")
    except UnicodeDecodeError as error:
        raise NodeError(
            f'the file is not {codec} text (byte {error.start + 1:,}): name its encoding in the option "encoding"'
        ) from None
