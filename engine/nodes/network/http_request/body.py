"""A request's body: read from the parameters, then turned into bytes."""

import base64
import hashlib
from typing import Self
from urllib.parse import parse_qsl

from msgspec import Struct
from msgspec.structs import replace

from engine.http.encoding import FORM_TYPE, JSON_TYPE, text_of, urlencoded
from engine.http.headers import unescaped
from engine.http.messages import Content, content_of, utf8
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.fields import set_field
from engine.model.values import Binary, Item, Json, dump_json
from engine.nodes.network.http_request.json_text import json_object, json_value
from engine.nodes.network.http_request.parameters import BodyField, RequestParameters, named_values

_DOTTED_NAMES_NEST_FROM = 4
_PART_NAME_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


class Fields(Struct, frozen=True):
    """JSON, or a form. A Content-Type header of the workflow's can choose the latter too."""

    value: Json
    content_type: str = JSON_TYPE

    def updated(self, fields: dict[str, Json]) -> Self:
        if not isinstance(self.value, dict):
            raise NodeError("pagination can add to a JSON body only if that is an object")
        return replace(self, value=self.value | fields)

    def encode(self, header: str | None) -> tuple[str, Content]:
        content_type = header or self.content_type
        is_form = isinstance(self.value, dict) and FORM_TYPE in (self.content_type, content_type.partition(";")[0])
        return content_type, {"body": urlencoded(self.value) if is_form else dump_json(self.value)}


class Multipart(Struct, frozen=True):
    value: list[tuple[str, str | Binary]]

    def updated(self, fields: dict[str, Json]) -> Self:
        kept = [part for part in self.value if part[0] not in fields]
        return replace(self, value=[*kept, *((name, text_of(value)) for name, value in fields.items())])

    def encode(self, header: str | None) -> tuple[str, Content]:
        parts = [_part(name, value) for name, value in self.value]
        # No part can hold its own digest, and the node's next try sends the same bytes under the same idempotency key.
        boundary = f"{'-' * 12}{hashlib.sha256(b''.join(parts)).hexdigest()[:32]}"
        delimiter = f"--{boundary}".encode()
        data = b"".join(b"%b\r\n%b\r\n" % (delimiter, part) for part in parts) + delimiter + b"--\r\n"
        return f"multipart/form-data; boundary={boundary}", content_of(data)


class Raw(Struct, frozen=True):
    value: Content
    content_type: str

    def updated(self, fields: dict[str, Json]) -> Self:
        raise NodeError("pagination cannot add fields to a raw or binary body")

    def encode(self, header: str | None) -> tuple[str, Content]:
        return self.content_type or header or "text/plain", self.value


Body = Fields | Multipart | Raw


def body_of(parameters: RequestParameters, item: Item, version: float, header: str | None) -> Body:
    rows, form = parameters.body_parameters, parameters.specify_body
    old_fields = json_object(parameters.legacy_fields, "the body").items()
    match parameters.content_type:
        case "raw":
            return Raw({"body": text_of(parameters.body)}, parameters.raw_content_type)
        case "binaryData":
            file = _file(item, parameters.input_data_field_name)
            return Raw({"base64": file["data"]}, header or file["mimeType"])
        case "multipart-form-data":
            parts = [(row.name, _part_value(row, item)) for row in rows if row.name]
            return Multipart([*parts, *((name, text_of(value)) for name, value in old_fields)])
        case "form-urlencoded" if form == "string":
            return _typed_form(text_of(parameters.body))
        case "form-urlencoded":
            return Fields(dict([*named_values(rows), *old_fields]), FORM_TYPE)
    if form == "string":
        return Fields(_typed_fields(parameters.body))
    if form == "json":
        return Fields(json_value(parameters.json_body, "the JSON body"))
    fields: dict[str, Json] = {}
    for name, value in named_values(rows):
        set_field(fields, name, value, dotted=version >= _DOTTED_NAMES_NEST_FROM)
    return Fields(fields)


def _typed_form(text: str) -> Body:
    try:
        return Fields(dict(parse_qsl(text, keep_blank_values=True, errors="strict")), FORM_TYPE)
    except UnicodeDecodeError:  # its escapes are in the charset of the server that it is meant for
        return Raw({"body": text}, FORM_TYPE)


def _typed_fields(value: Json) -> Json:
    """A body of type JSON that is given as one text. n8n reads it as a form, even if it is JSON already."""
    if (text := text_of(value)).lstrip().startswith(("{", "[")):
        return json_value(text, "the body")
    pairs = (pair.replace("+", " ").partition("=") for pair in text.split("&") if pair)
    return {unescaped(name): unescaped(each) for name, _, each in pairs}


def _part_value(row: BodyField, item: Item) -> str | Binary:
    return _file(item, row.input_data_field_name) if row.parameter_type == "formBinaryData" else as_text(row.value)


def _file(item: Item, name: str) -> Binary:
    file = item.get("binary", {}).get(name.strip())
    if file is None:
        raise NodeError(f"the item has no binary field {dump_json(name)}")
    return file


def _part(name: str, value: str | Binary) -> bytes:
    head = f'Content-Disposition: form-data; name="{name.translate(_PART_NAME_ESCAPES)}"'
    if isinstance(value, str):
        return utf8(f"{head}\r\n\r\n{value}")
    file_name = value.get("fileName", "file").translate(_PART_NAME_ESCAPES)
    mime_type = " ".join(value["mimeType"].split())
    head += f'; filename="{file_name}"\r\nContent-Type: {mime_type}\r\n\r\n'
    return utf8(head) + base64.b64decode(value["data"])
