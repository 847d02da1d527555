"""A Python function as a node. Each has a type of its own, whose parameters are the fields of its input."""

from collections.abc import Mapping
from typing import Any

from engine.context.children import ChildCall
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, WorkflowCaller, versions
from engine.context.runtime import FindPublished
from engine.context.tool_context import ToolContext
from engine.context.tools import Tool, ToolSpec, tool_name
from engine.expressions.volatile import with_volatile_as_written
from engine.history.calls import digest_of
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Choice, Flag, Integer, Number, Parameter, Parameters, Text
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow
from engine.nodes.remote.function import FunctionParameters, function_in
from engine.nodes.remote.items import item_of, value_of
from engine.nodes.tool_arguments import schema_from_ai, without_references
from engine.nodes.triggers.execute_workflow import enter

PREFIX = "onceward.function."

_WHOLE_INPUT = "input"  # the one parameter of a function whose input is no object with fields


class _AnyFields(Parameters):
    TAKES_ANY = True


class FunctionCall(NodeType[Parameters], WorkflowCaller, Tool):
    """Runs the Python function once for each item, as a child execution. Without parameters, the item is its input."""

    TITLE = "Python Function"
    VERSIONS = versions(_AnyFields, 1)

    def fixed_workflow_id(self, node: Node) -> str:
        return node.type.removeprefix(PREFIX)

    async def execute(self, context: NodeContext) -> Outputs:
        resolved, output = await self.resolve(context), list[Item]()
        for index in range(len(context.items)):
            try:
                returned = await context.call_workflow(self._call(context, index, resolved[index].json))
                output += (paired(item, index) for item in (returned or [[]])[0])
            except NodeError as error:
                output += context.fail_item(index, error)
        return [output]

    def spec(self, node: Node) -> ToolSpec:
        return ToolSpec(tool_name(node), "", schema_from_ai(node.parameters))

    async def current_spec(self, node: Node, published: FindPublished) -> ToolSpec:
        """The model is not asked for the fields that the node sets."""
        workflow = await published(name := self.fixed_workflow_id(node))
        if not (workflow and (function := function_in(workflow))):
            raise NodeError(f'no Python function "{name}" is published')
        whole, own = without_references(function.input_schema), schema_from_ai(node.parameters)
        if not _takes_fields(whole):
            whole = {"properties": {_WHOLE_INPUT: whole}, "required": [_WHOLE_INPUT]}
        asked = {name: each for name, each in whole.get("properties", {}).items() if name not in node.parameters}
        required = [*(name for name in whole.get("required", ()) if name in asked), *own["required"]]
        schema = {"type": "object", "properties": asked | own["properties"], "required": list(dict.fromkeys(required))}
        if "properties" not in whole:
            schema["additionalProperties"] = whole.get("additionalProperties", True)
        return ToolSpec(tool_name(node), function.description.lstrip("="), schema)

    async def use(self, context: ToolContext) -> Json:
        read = schema_from_ai(context.node.parameters)["properties"]
        given = {name: value for name, value in context.arguments.items() if name not in read}
        fields = given | (await self.resolve_once(context)).json
        (returned,) = await context.call_workflow(self._call(context, 0, fields)) or [[]]
        return value_of(returned)

    def _call(self, context: NodeContext, index: int, fields: dict[str, Json]) -> ChildCall:
        name, is_tool = self.fixed_workflow_id(context.node), isinstance(context, ToolContext)

        def entrance(workflow: Workflow) -> tuple[str, list[Item]]:
            if (function := function_in(workflow)) is None:
                raise NodeError(f'the workflow "{name}" is no Python function')
            schema = _object_in(function.input_schema)
            as_fields = _takes_fields(schema) if is_tool else "properties" in schema
            given = fields if as_fields else fields.get(_WHOLE_INPUT, fields)
            return enter(
                workflow, context.workflow_id, [item_of(given if fields or is_tool else context.items[index]["json"])]
            )

        own = {field: value for field, value in fields.items() if field in context.node.parameters or not is_tool}
        fingerprint = digest_of([name, with_volatile_as_written(self.parameters(context.node).json, own)])
        return ChildCall(str(index), name, entrance, True, fingerprint)


def described_by(function: FunctionParameters) -> FunctionCall:
    """The node type as users see it. Only the function checks its input, since only it has the annotations."""
    schema = _object_in(function.input_schema)
    fields, required = schema.get("properties", {_WHOLE_INPUT: schema}), schema.get("required", ())
    declared = {
        f"_{number}": _parameter(name, each, name in required) for number, (name, each) in enumerate(fields.items())
    }
    node_type = FunctionCall()
    node_type.TYPE, node_type.TITLE = PREFIX + function.function, function.function
    node_type.VERSIONS = versions(type("Fields", (_AnyFields,), declared), 1)
    node_type.__doc__ = function.description or FunctionCall.__doc__
    return node_type


def _takes_fields(schema: Mapping[str, Json]) -> bool:
    return not schema or schema.get("type") == "object"


def _object_in(schema: Json) -> Mapping[str, Json]:
    """A model that refers to itself is described among the definitions."""
    if isinstance(reference := schema.get("$ref"), str):
        return dict(schema.get("$defs", {}).get(reference.rpartition("/")[2], {}))
    return dict(schema)


def _parameter(name: str, schema: Json, required: bool) -> Parameter[Any]:
    about = schema.get("description") or f"{schema.get('title') or name}."
    parameter: Parameter[Any]
    match schema:
        case {"type": "string", "enum": [_, *_] as choices}:
            parameter = Choice(about, *choices, name=name, required=required)
        case {"type": "string"}:
            parameter = Text(about, name=name, required=required)
        case {"type": "boolean"}:
            parameter = Flag(about, name=name, required=required)
        case {"type": ("integer" | "number") as kind}:
            parameter = (Integer if kind == "integer" else Number)(about, least=None, name=name, required=required)
        case _:
            parameter = Anything(about, name=name, required=required)
    return parameter.with_default(schema.get("default"))
