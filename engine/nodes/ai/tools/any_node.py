"""Any node as a tool. Its type is the node's with `Tool` at the end, and `$fromAI` reads the model's arguments."""

from collections.abc import Iterator

from engine.context.node_type import NodeType
from engine.context.tool_context import ToolContext
from engine.context.tools import Tool, ToolSpec, tool_name
from engine.model.errors import NodeError, Unsupported
from engine.model.fields import get_field
from engine.model.javascript import UNDEFINED
from engine.model.parameters import Choice, Flag, Names, Parameters, Text
from engine.model.values import Json, fields_of
from engine.model.workflow import Node, Workflow, per_node
from engine.nodes.tool_arguments import schema_from_ai

SUFFIX = "Tool"


class ToolParameters(Parameters):
    description_type = Choice("Whether the description is made for it.", "manual", "auto", fixed=True, strict=False)
    tool_description = Text("Tells the model what the tool is for.", verbatim=True)
    optimize_response = Flag("For HTTP Request: gives the model only a part of the answer.", fixed=True)
    response_type = Choice(
        "The kind of answer.", "json", unsupported=("html", "text"), when=optimize_response.is_(True), fixed=True
    )
    data_field = Text("The field that holds the data.", when=optimize_response.is_(True), fixed=True)
    fields_to_include = Choice(
        "Which fields of the data to keep.", "all", "selected", "except", when=optimize_response.is_(True), fixed=True
    )
    fields = Names("Those fields.", when=fields_to_include.is_("selected", "except"), fixed=True)


@per_node
def plain_node(node: Node) -> Node:
    """The node that a tool stands for. Another try is the tool's business."""
    return node.model_copy(update={"type": node.type.removesuffix(SUFFIX), "retry_on_fail": False})


class NodeAsTool(NodeType[Parameters], Tool):
    INPUTS = OUTPUTS = ()

    def __init__(self, plain: NodeType[Parameters]) -> None:
        super().__init__()
        self._plain = plain
        self.TYPE, self.TITLE, self.CREDENTIALS = plain.TYPE + SUFFIX, f"{plain.TITLE} Tool", plain.CREDENTIALS
        self.VERSIONS = {
            number: type("AsTool", (declared,), {"IGNORED": (*declared.IGNORED, *ToolParameters.DECLARED)})
            for number, declared in plain.VERSIONS.items()
        }

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        if node.parameters.get("operation") == "sendAndWait":
            yield Unsupported("a tool cannot send and wait; use a workflow as the tool, and wait in that")
        if (own := ToolParameters.as_written(node.parameters)).optimize_response:
            _ = own.response_type
        self.spec(node)
        yield from self._plain.problems(plain_node(node), workflow)

    def spec(self, node: Node) -> ToolSpec:
        own = ToolParameters.as_written(node.parameters)
        described = own.json.get("descriptionType") != "auto" and own.tool_description.strip()
        return ToolSpec(tool_name(node), described or self._plain.purpose(node), schema_from_ai(node.parameters))

    def as_run(self, node: Node) -> Node:
        return plain_node(node)

    async def use(self, context: ToolContext) -> Json:
        items = [*next(iter(await self._plain.execute(context)), []), *context.error_output]
        if any("binary" in item for item in items) and not any(map(fields_of, items)):
            raise NodeError("the tool gave only a file, which the model cannot read")
        own, values = ToolParameters.as_written(context.node.parameters), [item["json"] for item in items]
        return [each for value in values for each in _chosen(own, value)] if own.optimize_response else values


def _chosen(own: ToolParameters, value: Json) -> Iterator[Json]:
    data = get_field(value, own.data_field) if own.data_field else value
    for row in data if isinstance(data, list) else [data] if isinstance(data, dict) else []:
        if own.fields_to_include == "all" or not isinstance(row, dict):
            yield row
        elif own.fields_to_include == "selected":
            yield {name: found for name in own.fields if (found := get_field(row, name)) is not UNDEFINED}
        else:
            yield _without(row, [name.split(".") for name in own.fields])


def _without(value: Json, paths: list[list[str]]) -> Json:
    if not isinstance(value, dict):
        return value
    kept = (name for name in value if [name] not in paths)
    return {name: _without(value[name], [rest for first, *rest in paths if first == name and rest]) for name in kept}
