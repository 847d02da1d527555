"""The fields and files of a multipart/form-data body."""

import base64
import quopri
import re
from collections.abc import Iterator

import multipart  # type: ignore[import-untyped]

from engine.context.binary import new_file
from engine.http.headers import file_name
from engine.inbound.fields import MAX_FIELDS, Field
from engine.model.text import decode_header
from engine.model.values import Binary

_MAX_HEADERS = 32  # of one part
# Java and .NET leave a boundary unquoted that holds `=`, at which the library's parser of options stops.
_BOUNDARY = re.compile(r';\s*boundary\s*=\s*(?:"([^"]*)"|([^;\s]*))', re.IGNORECASE)
_ENCODED_NAME = re.compile(r'filename(?:\*|="?=\?)', re.IGNORECASE)


def read_parts(body: bytes, content_type: str) -> tuple[list[Field], list[tuple[str, Binary]]]:
    """Raises ValueError."""
    fields, files = [], []
    boundary = _BOUNDARY.search(content_type)
    for part, raw in _parts(body, boundary[1] or boundary[2] or "" if boundary else ""):
        field, name, content = part.name.encode("latin-1"), _file_name(part), _content(part, raw)
        if name is None and part.content_type in (None, "text/plain"):  # .NET and Java type their fields
            fields.append(Field(field, content, part.charset))
        elif content or name:  # a browser sends an empty part for a file that was not chosen
            file = new_file(content, name or "", part.content_type or "")
            files.append((decode_header(field).removesuffix("[]"), file))
    return fields, files


def _parts(body: bytes, boundary: str) -> Iterator[tuple[multipart.MultipartSegment, bytes]]:
    """Latin-1 carries the bytes of their headers through the parser unchanged."""
    with multipart.PushMultipartParser(
        boundary, max_header_count=_MAX_HEADERS, max_segment_count=MAX_FIELDS, header_charset="latin-1"
    ) as parser:
        for event in parser.parse(body):
            if isinstance(event, multipart.MultipartSegment):
                part, chunks = event, list[bytes]()
            elif event is None:
                yield part, b"".join(chunks)
            else:
                chunks.append(event)


def _file_name(part: multipart.MultipartSegment) -> str | None:
    """Browsers escape only quotes and line breaks, so any other percent sign in a plain name is the name's own."""
    disposition = part.header("content-disposition")
    if _ENCODED_NAME.search(disposition) and (name := file_name(decode_header(disposition.encode("latin-1")))):
        return name
    return None if part.filename is None else decode_header(part.filename.encode("latin-1"))


def _content(part: multipart.MultipartSegment, raw: bytes) -> bytes:
    match part.header("content-transfer-encoding", "").strip().lower():
        case "base64":
            digits = raw.translate(None, b" \t\r\n")
            return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
        case "quoted-printable":
            return quopri.decodestring(raw)
    return raw
