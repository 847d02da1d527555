from collections.abc import Iterator

from engine.context.children import ChildCall
from engine.context.node_type import versions
from engine.context.tool_context import ToolContext
from engine.context.tools import Tool, ToolSpec, tool_name
from engine.model.conversion import convert
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.javascript import UNDEFINED
from engine.model.parameters import Rows, Text
from engine.model.values import Item, Json, fields_of
from engine.model.workflow import Node, Workflow
from engine.nodes.flow.execute_workflow import CallerById, CallParameters, CallWithInputs, id_in, with_inputs
from engine.nodes.tool_arguments import WithSchema, schema_from_ai
from engine.nodes.transform.edit_fields.parameters import Field
from engine.nodes.triggers.execute_workflow import enter


class _Common(CallParameters):
    mode = options = None  # type: ignore[assignment]
    name = Text("The tool's name. From version 2.2 on, it is the node's.", fixed=True)
    description = Text("Tells the model what the tool is for.", verbatim=True)


class Version1(_Common, WithSchema):
    fields = Rows("Fields that the sub-workflow gets beside `query`.", Field, "values", strict=False)
    response_property_name = Text("Up to version 1.2, the field of its first item that is the answer.", "response")


class Version2(_Common):
    workflow_inputs = CallWithInputs.workflow_inputs


class WorkflowTool(CallerById[Version1 | Version2], Tool):
    """Lets an agent run a workflow, as a child execution. The agent leaves memory while that waits."""

    TYPE = "@n8n/n8n-nodes-langchain.toolWorkflow"
    TITLE = "Workflow Tool"
    VERSIONS = versions(Version1, 1, 1.1, 1.2, 1.3) | versions(Version2, 2, 2.1, 2.2)
    INPUTS = OUTPUTS = ()

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        yield from super().problems(node, workflow)
        self.spec(node)

    def spec(self, node: Node) -> ToolSpec:
        parameters = self.parameters(node)
        if isinstance(parameters, Version1):
            schema = parameters.schema(all_required=False)
        else:
            schema = found if (found := schema_from_ai(node.parameters))["properties"] else None
        name = parameters.name if node.type_version < 2.2 else ""
        return ToolSpec(name or tool_name(node), parameters.description, schema)

    async def use(self, context: ToolContext) -> Json:
        parameters = await self.resolve_once(context, keep_undefined=True)
        workflow_id, given = id_in(parameters.workflow_id), [_item_for(parameters, context.arguments)]
        call = ChildCall(
            "0", workflow_id, lambda workflow: enter(workflow, context.workflow_id, given), True, workflow_id
        )
        found = [fields_of(item) for item in next(iter(await context.call_workflow(call) or []), [])]
        if not found:
            raise NodeError("the sub-workflow gave no item")
        if not (isinstance(parameters, Version1) and context.node.type_version < 1.3):
            return found if context.node.type_version > 2 else found[0]
        if (answer := get_field(found[0], parameters.response_property_name)) is UNDEFINED:
            raise NodeError(f'the sub-workflow gave no field "{parameters.response_property_name}"')
        return answer


def _item_for(parameters: Version1 | Version2, arguments: Json) -> Item:
    if isinstance(parameters, Version1):
        query = arguments if parameters.specify_input_schema else arguments.get("input", "")
        return {"json": {"query": query, **{each.name: _value_of(each) for each in parameters.fields}}}
    if parameters.workflow_inputs.schema:
        return with_inputs(1.2, {"json": {"query": arguments.get("input", arguments)}}, parameters.workflow_inputs)
    return {"json": {"query": arguments.get("input", "")}}


def _value_of(field: Field) -> Json:
    kind = field.type.removesuffix("Value")
    return convert(getattr(field, f"{kind}_value"), kind, f'the field "{field.name}"')


NODE_TYPES = [WorkflowTool()]
