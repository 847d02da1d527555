"""An answer, turned into items or into an error."""

from urllib.parse import urlsplit

from engine.context.binary import new_file
from engine.http import Answer
from engine.http.encoding import JSON_TYPE, text_of
from engine.http.headers import base_name, file_name, unescaped
from engine.http.messages import bytes_of, text_of_answer
from engine.model.errors import NodeError
from engine.model.values import Binary, Item, Json, dump_json, json_or_text, parse_json
from engine.nodes.network.http_request.spec import RequestSpec

_MAX_QUOTED_CHARACTERS = 10_000
# Where services explain an error. The first that is there counts.
_EXPLANATIONS = ("message", "errorMessage", "error", "errors", "error_description", "description", "detail", "title")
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
        # What version 4.5 shows in `details`.
        self.summary: dict[str, Json] = {"message": message, "httpCode": code, "body": None}


class ErrorStatus(CallFailed):
    def __init__(self, answer: Answer, *, parses: bool) -> None:
        status, text = answer["status"], text_of_answer(answer)[:_MAX_QUOTED_CHARACTERS]
        body = json_or_text(text)
        quoted = body if parses else text
        code = "ERR_BAD_REQUEST" if status // 100 == 4 else "ERR_BAD_RESPONSE"
        super().__init__(f"{status} - {dump_json(quoted)}", code, status)
        response = {"headers": answer["headers"], "status": status, "statusText": answer["reason"]}
        self.shown |= {"statusCode": status, "error": quoted, "response": response}
        self.summary = {
            "message": f"the answer was {status} {answer['reason']}".strip(),
            "description": _explanation(body) or str(self),
            "httpCode": str(status),
            "body": body,
        }


def _explanation(body: Json, depth: int = 5) -> str:
    if not isinstance(body, dict | list):
        return "" if isinstance(body, bool) else text_of(body)
    parts = body if isinstance(body, list) else [body.get(name) for name in _EXPLANATIONS]
    found = [text for part in parts if depth and (text := _explanation(part, depth - 1))]
    return " | ".join(found if isinstance(body, list) else found[:1])


def check_status(answer: Answer, spec: RequestSpec) -> None:
    if not (200 <= answer["status"] < 300 or spec.response.never_error):
        raise ErrorStatus(answer, parses=spec.response.response_format not in ("autodetect", "file"))


def items_of(answer: Answer, spec: RequestSpec, item: Item) -> list[Item]:
    options, form = spec.response, _format(answer, spec)
    name = options.output_property_name or "data"
    envelope = envelope_of(answer) if options.full_response else {}
    if form == "file":
        return [{"json": envelope or item["json"], "binary": {**item.get("binary", {}), name: _file(answer, spec)}}]
    if form == "text":
        text = _output_text(answer, spec)
        return [{"json": envelope if text == "" else {name: text, **envelope}}]
    value = _json(answer, lenient=options.never_error)
    if envelope:
        return [{"json": {"body": value, **envelope}}]
    splits = isinstance(value, list) and spec.options.split_into_items
    # As in n8n, an element that is no object is an item's JSON all the same.
    return [{"json": {} if each is None else each} for each in (value if splits else [value])]


def envelope_of(answer: Answer) -> dict[str, Json]:
    return {"headers": answer["headers"], "statusCode": answer["status"], "statusMessage": answer["reason"]}


def body_for_expressions(answer: Answer, spec: RequestSpec) -> Json:
    return answer.get("base64", "") if _format(answer, spec) == "file" else json_or_text(text_of_answer(answer))


def _format(answer: Answer, spec: RequestSpec) -> str:
    if (chosen := spec.response.response_format) != "autodetect":
        return chosen
    content_type = answer["headers"].get("content-type", "").lower()
    return "json" if JSON_TYPE in content_type else "file" if content_type.startswith(_FILE_TYPES) else "text"


def _json(answer: Answer, *, lenient: bool) -> Json:
    text = text_of_answer(answer)
    try:
        return parse_json(text) if text.strip() else {}
    except ValueError as error:
        if lenient:
            return {}
        raise NodeError(f'the answer is not valid JSON ({error}); the response format "text" takes it') from None


def _output_text(answer: Answer, spec: RequestSpec) -> Json:
    """When text is asked for, n8n writes JSON again in its compact form; versions 1 and 2 leave it parsed."""
    text = text_of_answer(answer)
    if spec.response.response_format != "text":
        return text
    value = json_or_text(text)
    return value if spec.version < 3 else dump_json(value) if isinstance(value, dict | list) else text


def _file(answer: Answer, spec: RequestSpec) -> Binary:
    headers = answer["headers"]
    # The URL after a redirect may not parse, since its host may be redacted.
    path = answer["url"].split("/", 3)[-1] if "url" in answer else urlsplit(spec.url).path
    name = file_name(headers.get("content-disposition", "")) or base_name(unescaped(path))
    return new_file(bytes_of(answer), name, headers.get("content-type", "").partition(";")[0].strip())
