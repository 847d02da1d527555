"""An answer, turned into items or into an error."""

import contextlib
from email.message import Message
from urllib.parse import urlsplit

from engine.errors import NodeError
from engine.http import Answer
from engine.http.encoding import JSON_TYPE, text_of
from engine.http.messages import bytes_of
from engine.nodes.files.binary import new_file
from engine.nodes.http_request.draft import Draft
from engine.values import Binary, Item, Json, dump_json, json_or_text, parse_json

_MAX_QUOTED_CHARACTERS = 10_000
_FILE_TYPES = (
    "image/",
    "audio/",
    "video/",
    "application/epub+zip",
    "application/gzip",
    "application/java-archive",
    "application/msword",
    "application/octet-stream",
    "application/pdf",
    "application/vnd.ms-",
    "application/vnd.oasis.opendocument.",
    "application/vnd.openxmlformats-officedocument.",
    "application/vnd.rar",
    "application/x-7z-compressed",
    "application/x-bzip",
    "application/x-tar",
    "application/zip",
)


class CallFailed(NodeError):
    """The call was made and went wrong. A workflow that goes on sees an object in `error`, and not just a text."""

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        details: dict[str, Json] = {"code": code} if status is None else {"code": code, "status": status}
        super().__init__(message, **details)
        self.shown = {"message": message, **details}


def check_status(answer: Answer, draft: Draft) -> None:
    status = answer["status"]
    if not (200 <= status < 300 or draft.response_options.get("neverError")):
        text = _text(answer)[:_MAX_QUOTED_CHARACTERS]
        quoted = dump_json(text if draft.response_format in ("autodetect", "file") else json_or_text(text))
        raise CallFailed(
            f"{status} - {quoted}", "ERR_BAD_REQUEST" if status // 100 == 4 else "ERR_BAD_RESPONSE", status
        )


def items_of(answer: Answer, draft: Draft, item: Item) -> list[Item]:
    options, form = draft.response_options, _format(answer, draft)
    name = text_of(options.get("outputPropertyName")) or "data"
    envelope = envelope_of(answer) if options.get("fullResponse") else {}
    if form == "file":
        return [{"json": envelope or item["json"], "binary": {**item.get("binary", {}), name: _file(answer, draft)}}]
    if form == "text":
        text = _output_text(answer, draft)
        return [{"json": envelope if text == "" else {name: text, **envelope}}]
    value = _json(answer, lenient=bool(options.get("neverError")))
    if envelope:
        return [{"json": {"body": value, **envelope}}]
    splits = isinstance(value, list) and (draft.version >= 3 or draft.options.get("splitIntoItems"))
    # As in n8n, an element that is no object is an item's JSON all the same.
    return [{"json": {} if each is None else each} for each in (value if splits else [value])]


def envelope_of(answer: Answer) -> dict[str, Json]:
    return {"headers": answer["headers"], "statusCode": answer["status"], "statusMessage": answer["reason"]}


def body_for_expressions(answer: Answer, draft: Draft) -> Json:
    return answer.get("base64", "") if _format(answer, draft) == "file" else json_or_text(_text(answer))


def _format(answer: Answer, draft: Draft) -> str:
    if (chosen := draft.response_format) != "autodetect":
        return chosen
    content_type = answer["headers"].get("content-type", "").lower()
    return "json" if JSON_TYPE in content_type else "file" if content_type.startswith(_FILE_TYPES) else "text"


def _json(answer: Answer, *, lenient: bool) -> Json:
    text = _text(answer)
    try:
        return parse_json(text) if text.strip() else {}
    except ValueError as error:
        if lenient:
            return {}
        raise NodeError(f'the answer is not valid JSON ({error}); the response format "text" takes it') from None


def _output_text(answer: Answer, draft: Draft) -> Json:
    """When text is asked for, n8n writes JSON again in its compact form; versions 1 and 2 leave it parsed."""
    text = _text(answer)
    if draft.response_format != "text":
        return text
    value = json_or_text(text)
    return value if draft.version < 3 else dump_json(value) if isinstance(value, dict | list) else text


def _text(answer: Answer) -> str:
    content_type = answer["headers"].get("content-type", "").lower()
    if "body" in answer and ("charset" not in content_type or content_type.endswith("utf-8")):
        return answer["body"].removeprefix("\ufeff")
    data = bytes_of(answer)
    with contextlib.suppress(LookupError, ValueError):
        return data.decode(_mime_headers(answer).get_content_charset("utf-8"), "replace").removeprefix("\ufeff")
    return data.decode("utf-8-sig", "replace")


def _file(answer: Answer, draft: Draft) -> Binary:
    name = urlsplit(draft.url).path
    with contextlib.suppress(TypeError, ValueError):  # the call has been made, so a malformed name must not fail it
        name = _mime_headers(answer).get_filename() or name
    return new_file(bytes_of(answer), name, answer["headers"].get("content-type", "").partition(";")[0].strip())


def _mime_headers(answer: Answer) -> Message:
    message = Message()
    for name in ("content-type", "content-disposition"):
        message[name] = answer["headers"].get(name, "")
    return message
