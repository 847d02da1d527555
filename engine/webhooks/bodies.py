"""Turns a request's body into the value and the files that a workflow sees."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from email.message import Message
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl

import multipart  # type: ignore[import-untyped]

from engine.errors import NodeError
from engine.http.encoding import FORM_TYPE
from engine.nodes.files.binary import codec_of, new_file
from engine.values import Binary, Json, dump_json, parse_json
from engine.webhooks.errors import CallRefused
from engine.webhooks.xml import parse_xml

MAX_FIELDS = 10_000

_XML = ("/xml", "+xml")
_UNTYPED = "application/octet-stream"
# Python counts these as encodings of text, but they are no charsets, and the first two take quadratic time.
_NOT_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape")
_T = TypeVar("_T")


class Content(NamedTuple):
    value: Json
    files: Sequence[tuple[str, Binary]] = ()  # of a form, each with a name that is its own
    is_file: bool = False  # the body as a whole has no other meaning
    files_by_field: Mapping[str, Sequence[Binary]] = {}


def parse_body(body: bytes, content_type: str) -> Content:
    if not body:
        return Content({})
    media_type, options = _media_type(content_type)
    try:
        if media_type == "application/json":
            value = parse_json(_text(body, options.get("charset")))
            return Content({} if value is None else value)
        if media_type == "text/plain":
            return Content(_text(body, options.get("charset")))
        if media_type == FORM_TYPE:
            return Content(_form(body, options.get("charset")))
        if media_type.endswith(_XML):
            return Content(parse_xml(_text(body, options["charset"]) if "charset" in options else body))
        if media_type == "multipart/form-data":
            return _multipart(body, options.get("boundary", ""))
    except ValueError as error:
        status = 400 if isinstance(error, multipart.MultipartError) else 422
        raise CallRefused(status, f"The body is not valid {media_type}: {error}") from None
    return Content({}, is_file=True)


def file_of(body: bytes, headers: Mapping[str, str], default_type: str = _UNTYPED) -> Binary:
    """The whole body. As in n8n, its extension follows from its type even if it has a name."""
    file = new_file(body, mime_type=_media_type(headers.get("content-type", ""))[0] or default_type)
    disposition = Message()
    disposition["content-disposition"] = headers.get("content-disposition", "")
    try:
        name = PurePosixPath(disposition.get_filename("")).name
    except (TypeError, ValueError):
        raise CallRefused(400, "The file name in Content-Disposition is malformed.") from None
    return {**file, "fileName": name} if name else file


@functools.lru_cache(maxsize=256)
def _media_type(content_type: str) -> tuple[str, Mapping[str, str]]:
    media_type, options = multipart.parse_options_header(content_type)
    return media_type, options


@functools.lru_cache(maxsize=64)
def _codec(charset: str | None) -> str:
    with suppress(NodeError):
        if (codec := codec_of(charset)) not in _NOT_CHARSETS:
            return codec
    raise CallRefused(415, f"The charset {dump_json(charset)[:100]} is not supported.")


def _text(content: bytes, charset: str | None) -> str:
    return content.decode(_codec(charset)).removeprefix("\ufeff")


def _form(body: bytes, charset: str | None) -> dict[str, Json]:
    text = _text(body, charset)
    return _fields(parse_qsl(text, True, encoding=_codec(charset), errors="strict", max_num_fields=MAX_FIELDS))


def _multipart(body: bytes, boundary: str) -> Content:
    fields, files = [], []
    for part, content in _parts(body, boundary):
        name = part.name or ""
        if part.filename is None and part.content_type in (None, "text/plain"):  # .NET and Java type their fields
            fields.append((name, _text(content, part.charset)))
        elif content or part.filename:  # a browser sends an empty part for a file that was not chosen
            files.append((name.removesuffix("[]"), new_file(content, part.filename or "", part.content_type or "")))
    by_field = _grouped(files)
    return Content(_fields(fields), list(_numbered(by_field)), files_by_field=by_field)


def _parts(body: bytes, boundary: str) -> Iterator[tuple[multipart.MultipartSegment, bytes]]:
    with multipart.PushMultipartParser(boundary, max_segment_count=MAX_FIELDS) as parser:
        for event in parser.parse(body):
            if isinstance(event, multipart.MultipartSegment):
                part, chunks = event, list[bytes]()
            elif event is None:
                yield part, b"".join(chunks)
            else:
                chunks.append(event)


def _numbered(files: dict[str, list[Binary]]) -> Iterator[tuple[str, Binary]]:
    """Files that share a field's name are numbered from 0, passing over names that are taken."""
    taken = {name for name, each in files.items() if len(each) == 1}
    for name, each in files.items():
        if len(each) == 1:
            yield name, each[0]
            continue
        number = 0
        for file in each:
            while f"{name}{number}" in taken:
                number += 1
            taken.add(f"{name}{number}")
            yield f"{name}{number}", file


def _fields(pairs: Iterable[tuple[str, str]]) -> dict[str, Json]:
    """A name that repeats gives a list."""
    return {name: each[0] if len(each) == 1 else each for name, each in _grouped(pairs).items()}


def _grouped(pairs: Iterable[tuple[str, _T]]) -> dict[str, list[_T]]:
    groups: dict[str, list[_T]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups
