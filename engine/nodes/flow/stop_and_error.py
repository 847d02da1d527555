"""Stop and Error: fails the execution with a message or an object of the author's choice."""

from collections.abc import Iterable

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, in_use, needed_by, require
from engine.model.conversion import convert
from engine.model.errors import NodeError
from engine.model.javascript import to_string
from engine.model.parameters import is_expression
from engine.model.values import Outputs, dump_json
from engine.model.workflow import Node, Workflow

_ERROR_TYPES = ("errorMessage", "errorObject")


class StopAndError(NodeType):
    TYPE = "n8n-nodes-base.stopAndError"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[str]:
        check_choice(node.parameters, "errorType", *_ERROR_TYPES)
        if not is_expression(node.parameters.get("errorType")):
            require(node.parameters, choice(node.parameters, "errorType", *_ERROR_TYPES))
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        exported = {"errorType": _ERROR_TYPES[0]} | context.node.parameters
        needed = needed_by(exported, "errorType", {name: [name] for name in _ERROR_TYPES})
        parameters = await context.resolve_once(in_use(exported, "errorType", *needed))
        if choice(parameters, "errorType", *_ERROR_TYPES) == "errorMessage":
            raise NodeError(to_string(parameters.get("errorMessage") or "Unknown error"))
        error = convert(parameters.get("errorObject") or {}, "object", "the error object")
        texts = (error.get(key) for key in ("message", "description", "error"))
        message = next((text for text in texts if text and isinstance(text, str)), f"Error: {dump_json(error)}")
        raise NodeError(message, errorObject=error)


NODE_TYPES = [StopAndError()]
