"""Respond to Webhook: answers the waiting caller, or adds to its stream, and passes its input on."""

from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import choice, unsupported_options
from engine.inbound.tokens import sign_token
from engine.model.conversion import as_text, shown
from engine.model.credentials import reference_of
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.responses import (
    JSON_TYPE,
    Response,
    header_value,
    read_headers,
    read_status,
    respond,
    respond_empty,
    respond_with_file,
)
from engine.model.values import Binary, Json, Outputs, dump_json, parse_json, passed_on
from engine.model.workflow import Node, Workflow

_FORMS = ("firstIncomingItem", "allIncomingItems", "json", "text", "binary", "jwt", "noData", "redirect")
_OPTIONS = ("responseCode", "responseHeaders", "responseKey", "enableStreaming")
_SAMPLE = {"myField": "value"}  # the default of both `responseBody` and `payload`


class RespondToWebhook(NodeType):
    TYPE = "n8n-nodes-base.respondToWebhook"
    VERSIONS = (1, 1.1, 1.2, 1.3, 1.4, 1.5)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        if choice(node.parameters, "respondWith", *_FORMS) == "jwt":
            reference_of(node, "jwtAuth")
        yield from unsupported_options(node.parameters.get("options", {}), _OPTIONS)

    def output_count(self, node: Node) -> int:
        return 2 if node.type_version == 1.3 or node.parameters.get("enableResponseOutput") else 1

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await context.resolve_once(context.node.parameters, keep_undefined=True)
        form, options = choice(parameters, "respondWith", *_FORMS), parameters.get("options", {})
        response = await _response(context, form, parameters)
        outputs = [passed_on(context.items)]
        if self.output_count(context.node) == 2:
            outputs.append([{"json": {"response": _described(response)}, "pairedItem": {"item": 0}}])
        if not context.caller_takes_a_stream:
            context.respond(response)
        elif context.node.type_version >= 1.5 and options.get("enableStreaming", True):
            _stream(context, form, response)
        return outputs


async def _response(context: NodeContext, form: str, parameters: dict[str, Json]) -> Response:
    options = parameters.get("options", {})
    status = read_status(options.get("responseCode") or (307 if form == "redirect" else 200))
    headers = read_headers(options)
    body: Json
    match form:
        case "noData":
            body = UNDEFINED
        case "redirect":
            body, headers["location"] = UNDEFINED, header_value("location", parameters.get("redirectURL", ""))
        case "binary":
            return respond_with_file(_file(context, parameters), status, headers)
        case "text":
            body = parameters.get("responseBody", "")
        case "json":
            body = _parsed(parameters.get("responseBody", _SAMPLE), "response body")
        case "jwt":
            body = {"token": await _token(context, _parsed(parameters.get("payload", _SAMPLE), "payload"))}
        case _:
            values = [item["json"] for item in context.items]
            body = values if form == "allIncomingItems" else values[0]
            body = {as_text(key): body} if (key := options.get("responseKey")) else body
    return respond_empty(status, headers) if body is UNDEFINED else respond(body, status, headers)


def _parsed(value: Json, name: str) -> Json:
    if value is None or value == "":
        return UNDEFINED
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError as error:
        raise NodeError(f"the {name} is not valid JSON: {error}") from None


def _file(context: NodeContext, parameters: dict[str, Json]) -> Binary:
    files = context.items[0].get("binary", {})
    is_named = parameters.get("responseDataSource") == "set"
    name = as_text(parameters.get("inputFieldName", "data")).strip() if is_named else next(iter(files), "data")
    if name not in files:
        raise NodeError(f"the first item has no file named {shown(name)} (it has: {', '.join(files) or 'none'})")
    return files[name]


async def _token(context: NodeContext, claims: Json) -> str:
    if not isinstance(claims, dict):
        raise NodeError("the payload must be a JSON object")
    return sign_token(await context.credential("jwtAuth"), {**claims, "iat": claims.get("iat", int(context.now()))})


def _described(response: Response) -> Json:
    is_json = response["headers"].get("content-type") == JSON_TYPE and response["body"] and "base64" not in response
    body = _parsed(response["body"], "response body") if is_json else response["body"]
    return {"body": body, "headers": response["headers"], "statusCode": response["status"]}


def _stream(context: NodeContext, form: str, response: Response) -> None:
    """Lines of JSON, as n8n writes them. A file, a redirect and no data have no place among them."""
    if form in ("allIncomingItems", "firstIncomingItem"):
        contents = [dump_json(item["json"]) for item in context.items[: None if form == "allIncomingItems" else 1]]
    else:
        contents = [response["body"]] if form in ("json", "text", "jwt") else []
    lines = []
    for index, content in enumerate(contents):
        metadata = {
            "nodeId": context.node.key,
            "nodeName": context.node.name,
            "itemIndex": index,
            "runIndex": len(context.earlier_runs),
            "timestamp": round(context.now() * 1000),
        }
        parts = ({"type": "begin"}, {"type": "item", "content": content}, {"type": "end"})
        lines += [dump_json({**part, "metadata": metadata}) + "\n" for part in parts]
    if lines:
        context.stream("".join(lines))


NODE_TYPES = [RespondToWebhook()]
