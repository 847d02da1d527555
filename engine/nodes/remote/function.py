from engine import protocol
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.http.client import trace_headers
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Parameters, Text
from engine.model.responses import JSON_TYPE, respond
from engine.model.values import Json, Outputs, dump_json, fields_of, paired
from engine.model.workflow import Workflow
from engine.nodes.remote.conversation import run_remotely
from engine.nodes.remote.items import instant_of, item_of, value_of
from engine.nodes.triggers.interval import IntervalTrigger
from engine.nodes.triggers.schedule import ScheduleTrigger
from engine.nodes.triggers.webhook import Webhook


class FunctionParameters(Parameters):
    function = Text("The name under which workers have it.", required=True, fixed=True)
    description = Text("Its docstring.", verbatim=True)
    input_schema = Anything("The JSON Schema of its input.", {}, verbatim=True)
    output_schema = Anything("The JSON Schema of its result.", {}, verbatim=True)


class FunctionBody(NodeType[FunctionParameters]):
    """Runs a Python function on a worker. It is the one node in the workflow that a worker publishes for it."""

    TYPE = "onceward.functionBody"
    TITLE = "Python Function Body"
    VERSIONS = versions(FunctionParameters, 1)

    async def execute(self, context: NodeContext) -> Outputs:
        def release_caller() -> None:
            context.respond(respond({"executionId": context.execution_id, "status": "waiting"}, 202))

        function = self.parameters(context.node).function
        start = {"function": function, **_start_of(context)}
        ending = await run_remotely(context, lambda: context.open_channel(function), start, release_caller)
        if isinstance(ending, protocol.Failed):
            if ending.bad_input:
                context.respond(respond({"code": 422, "message": ending.error.message}, 422))
            raise _error_of(ending.error)
        context.respond({"status": 200, "headers": {"content-type": JSON_TYPE}, "body": dump_json(ending.result)})
        return [[paired(item_of(ending.result), 0)]]


def function_in(workflow: Workflow) -> FunctionParameters | None:
    """None unless it is the workflow of a function."""
    return next((_BODY.parameters(node) for node in workflow.nodes.values() if node.type == FunctionBody.TYPE), None)


def _start_of(context: NodeContext) -> dict[str, Json]:
    given, instant = value_of(context.items), instant_of(context.items)
    if context.trigger.type == Webhook.TYPE:
        given = fields_of(context.items[0]).get("body")
    elif context.trigger.type in (ScheduleTrigger.TYPE, IntervalTrigger.TYPE):
        given, instant = None, fields_of(context.items[0]).get("timestamp")
    return {
        "input": given,
        "execution_id": context.execution_id,
        "scheduled_at": instant,
        "changed_writes": context.changed_writes,
        "max_bytes": protocol.MAX_RESULT_BYTES,
        "trace_headers": dict(trace_headers.get() or {}),
    }


def _error_of(error: protocol.Error) -> NodeError:
    details = {"name": error.types[0].rpartition(".")[2] if error.types else None, "stack": error.traceback}
    return NodeError(error.message, **{name: value for name, value in details.items() if value})


_BODY = FunctionBody()
NODE_TYPES = [_BODY]
