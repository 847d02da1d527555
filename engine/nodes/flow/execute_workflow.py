import hashlib
from abc import ABC
from collections.abc import Iterator, Sequence

from engine.context.children import ChildCall
from engine.context.node_context import NodeContext
from engine.context.node_type import Declared, NodeType, PerItem, WorkflowCaller, versions
from engine.expressions.volatile import with_volatile_as_written
from engine.model.conversion import TYPES, as_text, convert, type_of, wrong_type
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.parameters import (
    Anything,
    Choice,
    Flag,
    Group,
    Options,
    Parameters,
    Rows,
    Text,
    is_expression,
)
from engine.model.values import Item, Json, Outputs, fields_of, paired
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.execute_workflow import enter, without_undefined


class InputField(Parameters):
    IGNORED = ("displayName", "required", "defaultMatch", "display", "canBeUsedToMatch", "readOnly")

    id = Text("The input's name.")
    type = Text("`string`, `number`, `boolean`, `array` or `object`. A value of another type fails.")
    removed = Flag("Keeps a field of this name from the sub-workflow.")


class Inputs(Parameters):
    IGNORED = ("mappingMode", "matchingColumns")

    value = Anything("An object with the value of each input. They join the item's own fields.")
    schema = Rows("The inputs' types.", InputField)
    attempt_to_convert_types = Flag("Converts a value of another type.")
    convert_fields_to_string = Flag("Holds text to its type too, as version 1.4 always does.")


class CallOptions(Parameters):
    wait_for_sub_workflow = Flag("Waits for the sub-workflow and gives its items. Otherwise the input goes on.", True)


class CallParameters(Parameters):
    IGNORED = ("operation",)

    source = Choice("Where the sub-workflow is.", "database", unsupported=["localFile", "parameter", "url"], fixed=True)
    workflow_id = Anything('The id of a published workflow, alone or as `{"value": id}`.', "")
    mode = Choice("Whether to start it once with all items, or once for each.", "once", "each", fixed=True)
    options = Options(CallOptions, fixed=True)


class CallWithInputs(CallParameters):
    workflow_inputs = Group("What to hand to the sub-workflow.", Inputs)


class CallerById(NodeType[Declared], WorkflowCaller, ABC):
    """A node that names its sub-workflow in the parameter `workflowId`."""

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        if not id_in(node.parameters.get("workflowId")):
            yield NodeError("it names no sub-workflow")

    def fixed_workflow_id(self, node: Node) -> str | None:
        workflow_id = id_in(node.parameters.get("workflowId"))
        return None if is_expression(workflow_id) else workflow_id.removeprefix("=")


class ExecuteWorkflow(CallerById[CallParameters]):
    """Runs another workflow as a child execution."""

    TYPE = "n8n-nodes-base.executeWorkflow"
    TITLE = "Execute Workflow"
    VERSIONS = versions(CallParameters, 1, 1.1) | versions(CallWithInputs, 1.2, 1.3, 1.4)

    async def execute(self, context: NodeContext) -> Outputs:
        written, resolved = self.parameters(context.node), await self.resolve(context, keep_undefined=True)
        indexes, each = range(len(context.items)), written.mode == "each"
        outputs: Outputs = [[]]
        for group in [[index] for index in indexes] if each else [list(indexes)]:
            try:
                returned = await _call(context, _inputs_of(written), resolved, group)
            except NodeError as error:
                returned = [context.fail_item(group[0], error)]
            outputs += ([] for _ in range(len(returned) - len(outputs)))
            for output, items in zip(outputs, returned, strict=False):
                output.extend(items)
        return outputs


def _inputs_of(parameters: CallParameters) -> Inputs:
    return parameters.workflow_inputs if isinstance(parameters, CallWithInputs) else Inputs({})


async def _call(
    context: NodeContext, written: Inputs, resolved: PerItem[CallParameters], indexes: Sequence[int]
) -> Outputs:
    parameters, mappings = resolved[indexes[0]], [_inputs_of(resolved[index]) for index in indexes]
    workflow_id, awaited = id_in(parameters.workflow_id), parameters.options.wait_for_sub_workflow
    version = context.node.type_version
    items = [with_inputs(version, context.items[index], each) for index, each in zip(indexes, mappings, strict=True)]
    template = written.json.get("value")
    inputs = [with_volatile_as_written(template, each.value) for each in mappings] if template else None
    call = ChildCall(
        str(indexes[0]),
        workflow_id,
        lambda workflow: enter(workflow, context.workflow_id, items),
        awaited,
        hashlib.sha256(repr([workflow_id, len(indexes), inputs]).encode()).hexdigest(),  # JSON has no `undefined`
    )
    outputs = await context.call_workflow(call)
    if outputs is None:
        return [[paired(without_undefined(item), index) for index, item in zip(indexes, items, strict=True)]]
    return [[_paired_here(item, indexes) for item in output] for output in outputs]


def id_in(named: Json) -> str:
    return as_text(named.get("value") if isinstance(named, dict) else named).strip()


def with_inputs(version: float, item: Item, mapping: Inputs) -> Item:
    schema, checks_text = mapping.schema, version >= 1.4 or mapping.convert_fields_to_string
    kinds = {field.id: field.type for field in schema if checks_text or field.type != "string"}
    removed = {field.id for field in schema if field.removed}
    inputs = {
        name: _typed(value, kinds.get(name), f'the input "{name}"', mapping.attempt_to_convert_types)
        for name, value in convert(mapping.value or {}, "object", '"workflowInputs.value"').items()
    }
    if not inputs and removed.isdisjoint(fields_of(item)):
        return item
    return {**item, "json": {name: value for name, value in (fields_of(item) | inputs).items() if name not in removed}}


def _typed(value: Json, kind: str | None, what: str, may_convert: bool) -> Json:
    if value is UNDEFINED or value is None or kind not in TYPES or type_of(value) == kind:
        return value
    if may_convert and kind:
        return convert(value, kind, what)
    raise wrong_type(value, str(kind), what)


def _paired_here(item: Item, indexes: Sequence[int]) -> Item:
    """The child pairs its items with those it was given, which were these of the input."""
    pairings: Json = item["pairedItem"]
    here: Json = [{"item": indexes[pairing["item"]]} for pairing in pairings]
    return {**item, "pairedItem": here[0] if len(here) == 1 else here}


NODE_TYPES = [ExecuteWorkflow()]
