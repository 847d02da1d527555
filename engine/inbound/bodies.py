"""Turns a request's body into the value and the files that a workflow sees."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import multipart  # type: ignore[import-untyped]
from msgspec import Struct

from engine.context.binary import new_file
from engine.http.encoding import FORM_TYPE
from engine.http.headers import charset, file_name
from engine.inbound.errors import CallRefused
from engine.inbound.fields import as_object, grouped, read_fields, read_urlencoded, with_mail_charsets
from engine.inbound.parts import read_parts
from engine.inbound.xml import parse_xml
from engine.model.text import decode, xml_label
from engine.model.values import Binary, Json, parse_json

_XML = ("/xml", "+xml")
_UNTYPED = "application/octet-stream"


class Content(Struct, frozen=True):
    value: Json
    files: Sequence[tuple[str, Binary]] = ()  # those of a form, each under a unique name
    is_file: bool = False  # the body is not parsed, and becomes a file
    files_by_field: Mapping[str, Sequence[Binary]] = {}


def parse_body(body: bytes, content_type: str) -> Content:
    if not body:
        return Content({})
    media_type, label = _media_type(content_type)
    try:
        if media_type == "application/json":
            value = parse_json(decode(body, label))
            return Content({} if value is None else value)
        if media_type == "text/plain":
            return Content(decode(body, label))
        if media_type == FORM_TYPE:
            return Content(as_object(read_urlencoded(body, label)))
        if media_type.endswith(_XML):
            return Content(parse_xml(decode(body, label or xml_label(body))))
        if media_type == "multipart/form-data":
            return _multipart(body, content_type)
    except ValueError as error:
        status = 400 if isinstance(error, multipart.MultipartError) else 422
        raise CallRefused(status, f"The body is not valid {media_type}: {error}") from None
    return Content({}, is_file=True)


def file_of(body: bytes, headers: Mapping[str, str], default_type: str = _UNTYPED) -> Binary:
    """The whole body. As in n8n, its extension follows from its type even if it has a name."""
    file = new_file(body, mime_type=_media_type(headers.get("content-type", ""))[0] or default_type)
    name = file_name(headers.get("content-disposition", ""))
    return {**file, "fileName": name} if name else file


@functools.lru_cache(maxsize=256)
def _media_type(content_type: str) -> tuple[str, str | None]:
    """The media type and its charset."""
    return content_type.partition(";")[0].strip().lower(), charset(content_type)


def _multipart(body: bytes, content_type: str) -> Content:
    """The request's own charset is ignored: clients name their default there, and still write UTF-8."""
    fields, files = read_parts(body, content_type)
    value, by_field = as_object(read_fields(with_mail_charsets(fields), None)), grouped(files)
    return Content(value, list(_numbered(by_field)), files_by_field=by_field)


def _numbered(files: dict[str, list[Binary]]) -> Iterator[tuple[str, Binary]]:
    """Files that share a field's name are numbered from 0, skipping names that are taken."""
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
