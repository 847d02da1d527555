"""Execute Workflow Trigger: where a sub-workflow begins."""

from collections.abc import Iterable, Sequence

from engine.context.parameters import choice, fixed, rows
from engine.context.triggers.called import CalledTrigger
from engine.model.conversion import convert
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.values import Item, Json, fields_of
from engine.model.workflow import Node, Workflow


class ExecuteWorkflowTrigger(CalledTrigger):
    TYPE = "n8n-nodes-base.executeWorkflowTrigger"
    VERSIONS = (1, 1.1, 1.2)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[str]:
        _declared_inputs(node)
        choice(node.parameters, "returnOutput", "lastRunOnly", "allRuns")
        return ()


def enter(workflow: Workflow, caller_id: str, items: Sequence[Item]) -> tuple[str, list[Item]]:
    """The trigger's name, and what it makes of the items. A field that is UNDEFINED is left out."""
    if not _may_call(workflow, caller_id):
        raise NodeError(f'the settings of the sub-workflow "{workflow.name}" do not let this workflow call it')
    triggers = (node for node in workflow.nodes.values() if node.type == ExecuteWorkflowTrigger.TYPE)
    trigger = next((node for node in triggers if not node.disabled), None)
    if trigger is None:
        raise NodeError(f'the sub-workflow "{workflow.name}" has no Execute Workflow Trigger')
    declared = _declared_inputs(trigger)
    entered: list[Item] = []
    for index, item in enumerate(items):
        fields: Json = {name: fields_of(item).get(name) for name in declared} if declared else item["json"]
        entered.append(without_undefined({**item, "json": fields, "pairedItem": {"item": index}}))
    return trigger.name, entered


def without_undefined(item: Item) -> Item:
    fields = fields_of(item)
    defined = {name: value for name, value in fields.items() if value is not UNDEFINED}
    return item if len(defined) == len(fields) else {**item, "json": defined}


def _may_call(workflow: Workflow, caller_id: str) -> bool:
    settings = workflow.settings
    if caller_id == workflow.id:
        return True
    if settings.caller_policy == "workflowsFromAList":
        return caller_id in map(str.strip, settings.caller_ids.split(","))
    return settings.caller_policy != "none"


def _declared_inputs(node: Node) -> list[str]:
    """None at all means that it takes whatever it is given."""
    if node.type_version == 1:
        return []
    match choice(node.parameters, "inputSource", "workflowInputs", "jsonExample", "passthrough"):
        case "workflowInputs":
            return [
                str(fixed(row.get("name", ""), "name")) for row in rows(node.parameters, "workflowInputs", "values")
            ]
        case "jsonExample":
            example = fixed(node.parameters.get("jsonExample", "{}"), "jsonExample")
            return list(convert(example, "object", "the JSON example"))
    return []


NODE_TYPES = [ExecuteWorkflowTrigger()]
