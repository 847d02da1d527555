"""Where a workflow that is run by hand or started on request begins, and with which items."""

from datetime import datetime

from app.platform.errors import BadInput
from app.services.workflows.files import WorkflowFile
from engine.context.node_type import Trigger
from engine.context.triggers.scheduled import TimedTrigger
from engine.inbound.receiver import WebhookRequest
from engine.inbound.triggers import WebhookTrigger
from engine.model.errors import NodeError
from engine.model.parsing import parse_workflow
from engine.model.values import Json, Outputs, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.registry import find_node_type, node_type_of
from engine.nodes.remote.function import function_in
from engine.nodes.remote.items import items_of
from engine.nodes.triggers.error import ErrorTrigger
from engine.nodes.triggers.execute_workflow import ExecuteWorkflowTrigger, as_declared
from engine.nodes.triggers.manual import ManualTrigger

_ADDED_TRIGGER = "Run by hand"


def with_a_trigger(file: WorkflowFile) -> WorkflowFile:
    """Nodes that were copied without their trigger get one, which leads to each node that has no input."""
    workflow, document = file.workflow, file.document
    if triggers_of(workflow):
        return file
    fed = {edge.target for edges in workflow.edges.values() for edge in edges}
    first = [{"node": node.name} for node in workflow.nodes.values() if node.name not in fed and not node.disabled]
    if not first:
        raise BadInput("it has no trigger, and no other node that could be the first")
    document = {
        **document,
        "nodes": [{"name": _ADDED_TRIGGER, "type": ManualTrigger.TYPE}, *document["nodes"]],
        "connections": {**(document.get("connections") or {}), _ADDED_TRIGGER: {"main": [first]}},
    }
    return WorkflowFile(file.where, document, parse_workflow(document, workflow_id=file.id))


def chosen_trigger(workflow: Workflow, name: str | None) -> Node:
    triggers = triggers_of(workflow)
    if not triggers:
        raise BadInput("there is no trigger to begin at: add one, such as a Manual Trigger")
    if name is None:
        chosen = _of_type(triggers, ManualTrigger.TYPE) or _usual(triggers)
    else:
        chosen = [node for node in triggers if node.name.strip() == name.strip()]
    if len(chosen) != 1:
        raise BadInput("choose a trigger with --trigger: " + ", ".join(f'"{node.name}"' for node in triggers))
    return chosen[0]


def entrance_of(workflow: Workflow, given: Json, now: datetime, timezone: str) -> tuple[str, Outputs]:
    """The trigger at which a published workflow begins on request, and its outputs."""
    triggers = triggers_of(workflow)
    chosen = (
        _of_type(triggers, ManualTrigger.TYPE) or _of_type(triggers, ExecuteWorkflowTrigger.TYPE) or _usual(triggers)
    )
    if len(chosen) != 1:
        raise BadInput(f"it is not clear at which trigger workflow {workflow.id} begins; give it one Manual Trigger")
    trigger, items = chosen[0], items_of(given, for_function=function_in(workflow) is not None)
    try:
        match trigger.type:
            case ManualTrigger.TYPE:
                return trigger.name, [items]
            case ExecuteWorkflowTrigger.TYPE:
                return trigger.name, [as_declared(trigger, items)]
        return trigger.name, first_outputs(workflow, trigger, given, now, timezone, is_test=False)
    except NodeError as error:
        raise BadInput(f'node "{trigger.name}": {error}') from None


def first_outputs(
    workflow: Workflow, trigger: Node, given: Json, now: datetime, timezone: str, *, is_test: bool = True
) -> Outputs:
    """`given` is a webhook's body, and any other trigger's item or items."""
    node_type = node_type_of(trigger)
    if isinstance(node_type, WebhookTrigger):
        method, path = next(iter(node_type.routes(trigger)), ("POST", ""))
        headers, body = {"content-type": "application/json"}, dump_json(given).encode()
        prefix = "/webhook-test/" if is_test else "/webhook/"
        request = WebhookRequest(method, prefix, path, headers, {}, body, is_test=is_test)
        return node_type.receiver(trigger, workflow).outputs_of(request)
    if given is None and isinstance(node_type, TimedTrigger):
        return node_type.trigger(now, workflow.timezone(timezone))
    values = given if isinstance(given, list) else [{} if given is None else given]
    if not all(isinstance(value, dict) for value in values):
        raise BadInput("the input must be a JSON object, or a list of them")
    return [[{"json": value} for value in values]]


def is_trigger(node: Node) -> bool:
    return node.type.endswith("Trigger") or isinstance(find_node_type(node), Trigger)


def _of_type(triggers: list[Node], type_name: str) -> list[Node]:
    return [node for node in triggers if node.type == type_name]


def _usual(triggers: list[Node]) -> list[Node]:
    return [node for node in triggers if node.type != ErrorTrigger.TYPE] or triggers


def triggers_of(workflow: Workflow) -> list[Node]:
    return [node for node in workflow.nodes.values() if is_trigger(node) and not node.disabled]
