from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import versions
from engine.context.tools import TOOL, ToolCalls
from engine.history.derived import MCP_PATH
from engine.history.events import Outcome
from engine.inbound.context import CallContext
from engine.inbound.parameters import guards_of
from engine.inbound.paths import has_parameters, served_path
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.conversion import shown
from engine.model.errors import LikelyMistake, NodeError
from engine.model.parameters import Choice, Parameters, Text
from engine.model.responses import Caller, Response, respond
from engine.model.values import Json, Outputs, dump_json, dump_large_json, fields_of, paired, parse_json
from engine.model.workflow import Node, Workflow
from engine.nodes.mcp.hosted import HostedTool
from engine.nodes.mcp.offers import Offer, check_arguments, connected_tools, find_offer
from engine.threads import compute_on

_OFFER = "offer"  # the key of a step


class McpParameters(Parameters):
    IGNORED = ("requireExecuteAccess", "includeUserInOutput")

    path = Text("What follows `/mcp/` in the URL; by default the node's `webhookId`.", fixed=True)
    authentication = Choice(
        "Whether a client must send the bearer token, or the header, of the node's credential.",
        *("none", "bearerAuth", "headerAuth"),
        unsupported=["n8nOAuth2"],
        fixed=True,
    )
    instructions = Text("Tells a client's model how to use the tools.", verbatim=True)


class McpTrigger(WebhookTrigger[McpParameters]):
    """Offers the tools that are connected to it to clients of the Model Context Protocol. Each call is an execution."""

    TYPE = "@n8n/n8n-nodes-langchain.mcpTrigger"
    TITLE = "MCP Server Trigger"
    VERSIONS = versions(McpParameters, 1, 1.1, 2, 2.1)
    OUTPUTS = ()
    CREDENTIALS = ("httpBearerAuth", "httpHeaderAuth")

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        self.routes(node)
        self.receiver(node, workflow)
        if not connected_tools(workflow, node):
            yield LikelyMistake(f'it offers no tools; connect one to it as "{TOOL}"')

    def routes(self, node: Node) -> list[Route]:
        """The one for messages, and the one for streams. Like forms, they have a space of their own."""
        path = served_path(self.parameters(node).path, node.webhook_id)
        if has_parameters(path):
            raise NodeError("an MCP server's path cannot have :parameters")
        path = MCP_PATH + path
        if node.type_version < 2:
            return [Route("POST", f"{path}/messages"), Route("GET", f"{path}/sse")]
        return [Route("POST", path), Route("GET", path)]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return _CallReceiver(node, self.parameters(node))

    async def execute(self, context: NodeContext) -> Outputs:
        """Its first run holds the call. This is its second, of which the tool's use is a step."""
        try:
            result = await _use(context)
        except NodeError as error:
            if not context.will_retry(error):
                context.respond(_refusal(error))
            raise
        context.respond(
            _result(result if isinstance(result, str) else await compute_on(result, dump_large_json, result))
        )
        return [[paired({"json": {"response": result}}, 0)]]


class _NoSuchTool(NodeError):
    pass


async def _use(context: NodeContext) -> Json:
    call = fields_of(context.items[0]).get("mcpToolCall") or {}
    offer, arguments = await _offer_of(context, call.get("toolName")), call.get("arguments") or {}
    await compute_on(arguments, check_arguments, offer, arguments)
    calls = ToolCalls(context)
    outcome: Outcome = await calls.use(offer.node, arguments, 0, HostedTool(offer.spec) if offer.is_hosted else None)
    if "error" in outcome:
        calls.reopen_failed()
        raise NodeError(outcome["error"]["message"])
    return outcome["result"]


async def _offer_of(context: NodeContext, name: Json) -> Offer:
    """Recorded, since a function or another server may describe it differently after a crash."""
    if record := context.attempt.steps.get(_OFFER):
        return Offer(**record["outcome"]["result"])
    if (offer := await find_offer(context, name)) is None:
        raise _NoSuchTool(f"there is no tool named {shown(name)}")
    context.steps.finish(_OFFER, "the tool's description", "value", {"result": offer._asdict()})
    return offer


def _result(text: str, *, is_error: bool = False) -> Response:
    return respond({"content": [{"type": "text", "text": text}], **({"isError": True} if is_error else {})})


def _refusal(error: NodeError) -> Response:
    if isinstance(error, _NoSuchTool):
        return respond({"code": 404, "message": str(error)}, 404)
    return _result(str(error), is_error=True)


def unfinished(execution_id: str) -> Response:
    """A model that took this for a failure would call the tool again."""
    text = f"The tool has no result yet. It goes on as execution {execution_id}, and another call would run it twice."
    return _result(text, is_error=True)


class _CallReceiver(Receiver):
    """It is handed only `tools/call`. Its answer is the bare result, so a repeat may bear another id."""

    def __init__(self, node: Node, parameters: McpParameters) -> None:
        self.guards = guards_of(node, parameters.authentication)

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        """A call that is given by hand may be just its `params`."""
        body = parse_json(request.body)
        match body.get("params", body) if isinstance(body, dict) else body:
            case {"name": str(name)} as call:
                made, headers = {"toolName": name, "arguments": call.get("arguments") or {}}, dict(request.headers)
                session = headers.pop("mcp-session-id", None)  # or a repeat in a new one would seem another caller's
                return [[{"json": {"mcpToolCall": made, "mcpSessionId": session, "headers": headers, "body": body}}]]
        example = dump_json({"name": "the tool", "arguments": {}})
        raise NodeError(f"the input must name a tool, as in {example}")

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        outputs = await compute_on(request.body, self.outputs_of, request)
        caller: Caller = {"mode": "responseNode", "last": unfinished(context.execution_id)}
        return Accepted(outputs, caller=caller, content=outputs[0][0]["json"]["mcpToolCall"])


MCP_TRIGGER = McpTrigger()
NODE_TYPES = [MCP_TRIGGER]
