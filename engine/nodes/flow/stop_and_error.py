from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.conversion import convert
from engine.model.errors import NodeError
from engine.model.javascript import to_string
from engine.model.parameters import Anything, Choice, Parameters
from engine.model.values import Outputs, dump_json
from engine.model.workflow import Node, Workflow


class StopParameters(Parameters):
    error_type = Choice("Whether the error is a message or an object.", "errorMessage", "errorObject")
    error_message = Anything("The error's message.", "", when=error_type.is_("errorMessage"))
    error_object = Anything(
        "An object, or its JSON text. Its `message`, `description` or `error` becomes the error's message.",
        "",
        when=error_type.is_("errorObject"),
    )


class StopAndError(NodeType[StopParameters]):
    """Fails the execution with a message or an object of your choice."""

    TYPE = "n8n-nodes-base.stopAndError"
    TITLE = "Stop and Error"
    VERSIONS = versions(StopParameters, 1)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        if node.parameters.get(name := self.parameters(node).error_type) in (None, ""):
            yield NodeError(f'"{name}" must not be empty')

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await self.resolve_once(context)
        if parameters.error_type == "errorMessage":
            raise NodeError(to_string(parameters.error_message or "Unknown error"))
        error = convert(parameters.error_object or {}, "object", "the error object")
        texts = (error.get(key) for key in ("message", "description", "error"))
        message = next((text for text in texts if text and isinstance(text, str)), f"Error: {dump_json(error)}")
        raise NodeError(message, errorObject=error)


NODE_TYPES = [StopAndError()]
