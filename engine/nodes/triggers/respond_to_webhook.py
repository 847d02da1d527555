from collections.abc import Iterable

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.inbound.parameters import HeaderOptions, Status
from engine.inbound.tokens import sign_token
from engine.model.conversion import shown
from engine.model.credentials import reference_of
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.parameters import Anything, Choice, Flag, Options, Parameters, Text
from engine.model.responses import JSON_TYPE, Response, header_value, respond, respond_empty, respond_with_file
from engine.model.values import Binary, Json, Outputs, dump_json, parse_json, passed_on
from engine.model.workflow import Node, Workflow
from engine.threads import compute_on

_SAMPLE = {"myField": "value"}  # exports leave out a `responseBody` or `payload` that has this value


class RespondOptions(HeaderOptions):
    response_code = Status("The answer's status. It is 307 for a redirect and otherwise 200, unless given.").optional()
    response_key = Text("Puts the item or the items under this key of an object.")
    enable_streaming = Flag("From version 1.5 on, adds to the answer of a Webhook whose mode is `streaming`.", True)


class RespondParameters(Parameters):
    respond_with = Choice(
        "What the answer holds. `binary` is a file of the first item, and `jwt` a token that the credential signs.",
        *("firstIncomingItem", "allIncomingItems", "json", "text", "binary", "jwt", "noData", "redirect"),
        fixed=True,
    )
    response_body = Anything("The text or the JSON.", "", when=respond_with.is_("json", "text"))
    payload = Anything("The token's claims, as an object or its JSON.", _SAMPLE, when=respond_with.is_("jwt"))
    redirect_url = Anything("Where the caller is sent.", "", name="redirectURL", when=respond_with.is_("redirect"))
    response_data_source = Choice(
        "Whether it takes the item's first file, or the one named in `inputFieldName`.",
        *("automatically", "set"),
        when=respond_with.is_("binary"),
        strict=False,
    )
    input_field_name = Text("The name of the item's file.", "data", when=response_data_source.is_("set"))
    enable_response_output = Flag(
        "Adds a second output, which gives the answer. Version 1.3 always has it.", verbatim=True
    )
    options = Options(RespondOptions, fixed=True)


class RespondToWebhook(NodeType[RespondParameters]):
    """Answers the caller who waits for this execution, or adds to the caller's stream, and passes its input on."""

    TYPE = "n8n-nodes-base.respondToWebhook"
    TITLE = "Respond to Webhook"
    VERSIONS = versions(RespondParameters, 1, 1.1, 1.2, 1.3, 1.4, 1.5)
    CREDENTIALS = ("jwtAuth",)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        if self.parameters(node).respond_with == "jwt":
            reference_of(node, "jwtAuth")
        return ()

    def output_count(self, node: Node) -> int:
        return 2 if node.type_version == 1.3 or self.parameters(node).enable_response_output else 1

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await self.resolve_once(context, keep_undefined=True)
        response = await _response(context, parameters)
        outputs = [await context.compute(passed_on, context.items)]
        if self.output_count(context.node) == 2:
            outputs.append([{"json": {"response": _described(response)}, "pairedItem": {"item": 0}}])
        if not context.caller_takes_a_stream:
            context.respond(response)
        elif context.node.type_version >= 1.5 and parameters.options.enable_streaming:
            _stream(context, parameters.respond_with, response)
        return outputs


async def _response(context: NodeContext, parameters: RespondParameters) -> Response:
    kind, options = parameters.respond_with, parameters.options
    status, headers = options.response_code or (307 if kind == "redirect" else 200), options.headers()
    body: Json
    match kind:
        case "noData":
            body = UNDEFINED
        case "redirect":
            body, headers["location"] = UNDEFINED, header_value("location", parameters.redirect_url)
        case "binary":
            return respond_with_file(_file(context, parameters), status, headers)
        case "text":
            body = parameters.response_body
        case "json":
            is_given = "responseBody" in context.node.parameters
            body = _parsed(parameters.response_body, "response body") if is_given else _SAMPLE
        case "jwt":
            body = {"token": await _token(context, _parsed(parameters.payload, "payload"))}
        case _:
            values = [item["json"] for item in context.items]
            body = values if kind == "allIncomingItems" else values[0]
            body = {key: body} if (key := options.response_key) else body
    return (
        respond_empty(status, headers) if body is UNDEFINED else await compute_on(body, respond, body, status, headers)
    )


def _parsed(value: Json, name: str) -> Json:
    if value is None or value == "":
        return UNDEFINED
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError as error:
        raise NodeError(f"the {name} is not valid JSON: {error}") from None


def _file(context: NodeContext, parameters: RespondParameters) -> Binary:
    files = context.items[0].get("binary", {})
    is_named = parameters.json.get("responseDataSource") == "set"  # any other value takes the first
    name = parameters.input_field_name.strip() if is_named else next(iter(files), "data")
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


def _stream(context: NodeContext, kind: str, response: Response) -> None:
    """Lines of JSON, as n8n writes them. A file, a redirect and no data have no place among them."""
    if kind in ("allIncomingItems", "firstIncomingItem"):
        contents = [dump_json(item["json"]) for item in context.items[: None if kind == "allIncomingItems" else 1]]
    else:
        contents = [response["body"]] if kind in ("json", "text", "jwt") else []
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
