"""What a webhook's caller is told."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.javascript import UNDEFINED
from engine.model.values import Binary, Item, Json, dump_json, dump_large_json

JSON_TYPE = "application/json; charset=utf-8"
HTML_TYPE = "text/html; charset=utf-8"
STREAM_HEADERS = {"content-type": JSON_TYPE, "cache-control": "no-cache", "x-accel-buffering": "no"}

_FRAMING_HEADERS = frozenset({"content-length", "transfer-encoding", "connection"})
_HEADER_NAME = re.compile(r"[!#$%&'*+\-.^_`|~0-9a-z]+")
_HEADER_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")


class Response(TypedDict):
    status: int
    headers: dict[str, str]
    body: str
    base64: NotRequired[bool]  # the body is a file


class Caller(TypedDict):
    """Someone who waits for an answer, and the form that it should take."""

    mode: Literal["lastNode", "responseNode", "streaming"]
    status: NotRequired[int]
    headers: NotRequired[dict[str, str]]
    data: NotRequired[Literal["firstEntryJson", "firstEntryBinary", "allEntries", "noData"]]
    property: NotRequired[str]  # a path in the item, or the name of its file
    last: NotRequired[Response]  # in place of an answer that is made from the last items
    call: NotRequired[str]  # tells a call to the resume URL from the other callers of its execution


def is_streaming(caller: Caller | None) -> bool:
    return caller is not None and caller["mode"] == "streaming"


def respond(value: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Text goes out as HTML and everything else as JSON, unless the headers name a type. All is UTF-8."""
    content_type, body = (HTML_TYPE, value) if isinstance(value, str) else (JSON_TYPE, dump_large_json(value))
    headers = {"content-type": content_type, **(headers or {})}
    if headers["content-type"] != content_type:
        headers["content-type"] = _in_utf8(headers["content-type"] or content_type)
    return {"status": status, "headers": headers, "body": body}


def _in_utf8(content_type: str) -> str:
    media_type, *options = (each.strip() for each in content_type.split(";"))
    others = (each for each in options if each and not each.lower().startswith("charset"))
    return "; ".join([media_type, "charset=utf-8", *others])


def respond_empty(status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return {"status": status, "headers": dict(headers or {}), "body": ""}


def respond_with_file(file: Binary, status: int, headers: Mapping[str, str] | None) -> Response:
    """Its type may have come from outside, so one that a header cannot carry gives way to the general one."""
    content_type = file["mimeType"] if _HEADER_VALUE.fullmatch(file["mimeType"]) else "application/octet-stream"
    headers = {"content-type": content_type, **(headers or {})}
    return {"status": status, "headers": headers, "body": file["data"], "base64": True}


def respond_failed() -> Response:
    """The reason stays in the log: it may hold what the caller should not see."""
    return respond({"message": "Error in workflow"}, 500)


def respond_with_last(caller: Caller, items: Sequence[Item]) -> Response:
    """The answer when the execution got as far as it can and no node has responded."""
    if "last" in caller:
        return caller["last"]
    if caller["mode"] != "lastNode":
        return respond_empty(headers=caller.get("headers"))
    status, headers = caller.get("status", 200), caller.get("headers")
    match caller.get("data"):
        case "noData":
            return respond_empty(status, headers)
        case "allEntries":
            return respond([item["json"] for item in items], status, headers)
    if not items:
        return respond({"message": "No item to return was found"}, 500)
    name = caller.get("property", "")
    if caller.get("data") == "firstEntryBinary":
        if file := items[0].get("binary", {}).get(name):
            return respond_with_file(file, status, headers)
        return respond({"message": "No binary data was found to return"}, 500)
    value = get_field(items[0]["json"], name) if name else items[0]["json"]
    return respond_empty(status, headers) if value is UNDEFINED else respond(value, status, headers)


def read_status(value: Json) -> int:
    if not re.fullmatch(r"[2-5][0-9][0-9]", str(value)):
        raise NodeError(f"the response code must be a number from 200 to 599, not {dump_json(value)}")
    return int(value)


def read_headers(given: Iterable[tuple[str, Json]]) -> dict[str, str]:
    """A value cannot add a header of its own or change how the body is framed."""
    named = ((name.strip().lower(), value) for name, value in given)
    return {name: header_value(name, value) for name, value in named if name and name not in _FRAMING_HEADERS}


def header_value(name: str, value: Json) -> str:
    text = value.strip() if isinstance(value, str) else "" if value is UNDEFINED else dump_json(value)
    if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(text):
        raise NodeError(f"the response header {dump_json(name)} holds a character that headers cannot carry")
    return text
