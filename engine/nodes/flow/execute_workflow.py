"""Execute Workflow: runs a sub-workflow, once or for each item."""

import hashlib
from collections.abc import Iterator, Sequence

from engine.context.children import ChildCall
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import choice, in_use, unsupported_options
from engine.expressions import Resolved
from engine.expressions.volatile import stable
from engine.model.conversion import TYPES, as_text, convert, type_of, wrong_type
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.parameters import is_expression
from engine.model.values import Item, Json, Outputs, fields_of, paired
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.execute_workflow import enter, without_undefined


class ExecuteWorkflow(NodeType):
    TYPE = "n8n-nodes-base.executeWorkflow"
    VERSIONS = (1, 1.1, 1.2, 1.3, 1.4)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        choice(node.parameters, "source", "database")
        choice(node.parameters, "mode", "once", "each")
        yield from unsupported_options(node.parameters.get("options", {}), ("waitForSubWorkflow",))
        if not _workflow_id(node.parameters):
            yield "it names no sub-workflow"

    def fixed_workflow_id(self, node: Node) -> str | None:
        """None if only a run can tell."""
        workflow_id = _workflow_id(node.parameters)
        return None if is_expression(workflow_id) else workflow_id.removeprefix("=")

    async def execute(self, context: NodeContext) -> Outputs:
        resolved = await context.resolve(_parameters_in_use(context.node), keep_undefined=True)
        indexes = range(len(context.items))
        each = choice(context.node.parameters, "mode", "once", "each") == "each"
        outputs: Outputs = [[]]
        for group in [[index] for index in indexes] if each else [list(indexes)]:
            try:
                returned = await _call(context, resolved, group)
            except NodeError as error:
                returned = [context.fail_item(group[0], error)]
            outputs += ([] for _ in range(len(returned) - len(outputs)))
            for output, items in zip(outputs, returned, strict=False):
                output.extend(items)
        return outputs


def _parameters_in_use(node: Node) -> dict[str, Json]:
    mapping = ["workflowInputs"] if node.type_version >= 1.2 else []
    return in_use(node.parameters, "workflowId", "options", *mapping)


async def _call(context: NodeContext, resolved: Resolved, indexes: Sequence[int]) -> Outputs:
    parameters = resolved[indexes[0]]
    awaited = bool(parameters.get("options", {}).get("waitForSubWorkflow", True))
    items = [_with_inputs(context.node.type_version, context.items[index], resolved[index]) for index in indexes]
    workflow_id = _workflow_id(parameters)
    written = (_parameters_in_use(context.node).get("workflowInputs") or {}).get("value")
    inputs = [stable(written, resolved[index]["workflowInputs"]["value"]) for index in indexes] if written else None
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


def _workflow_id(parameters: dict[str, Json]) -> str:
    named = parameters.get("workflowId")
    value = named.get("value") if isinstance(named, dict) else named
    return "" if value is UNDEFINED else as_text(value).strip()


def _with_inputs(version: float, item: Item, parameters: dict[str, Json]) -> Item:
    mapping = parameters.get("workflowInputs")
    if not mapping:
        return item
    schema = mapping.get("schema") or ()
    checks_text = version >= 1.4 or mapping.get("convertFieldsToString")
    kinds = {field.get("id"): field.get("type") for field in schema if checks_text or field.get("type") != "string"}
    removed = {field.get("id") for field in schema if field.get("removed")}
    inputs = {
        name: _typed(value, kinds.get(name), f'the input "{name}"', bool(mapping.get("attemptToConvertTypes")))
        for name, value in (mapping.get("value") or {}).items()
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
