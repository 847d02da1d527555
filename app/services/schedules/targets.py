"""What a schedule starts: a workflow with its input, or one HTTP call. Pure."""

from datetime import datetime
from typing import NamedTuple, cast

from app.platform.errors import BadInput
from app.platform.fields import Fields, shown
from app.services.workflows.entry import is_trigger
from app.services.workflows.listing import WORKFLOW_ID
from engine.context.triggers.scheduled import TimedTrigger
from engine.http.hops import BadRequest, first_hop, parse_url
from engine.model.values import Json, Outputs, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.network.scheduled_call import Call, request_of
from engine.nodes.registry import nodes_of_kind
from engine.nodes.triggers.schedule.item import trigger_item
from scheduler.clock import format_instant

HTTP_WORKFLOW = "~http"  # built in: see the migration
CREDENTIAL_FIELDS = ("credentialId", "signingCredentialId")

_MAX_CHARACTERS = 64 * 2**10
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_HTTP_FIELDS = ("method", "url", "headers", "body", "timeoutSeconds", "retries", "backoffSeconds", *CREDENTIAL_FIELDS)
_PREFERRED_STARTS = ("n8n-nodes-base.executeWorkflowTrigger", "n8n-nodes-base.manualTrigger")


class FirstRun(NamedTuple):
    """The first node run of an execution."""

    node: str
    outputs: Outputs


def read_target(value: Json, path: str) -> dict[str, Json]:
    """The target with its defaults written out, so that a later change of them changes no schedule."""
    if isinstance(value, dict) and value.get("http") is not None:
        target = {"http": _read_call(Fields(value, path, ["http"]).get("http"), f"{path}.http")}
    else:
        target = _read_workflow(Fields(value, path, ("workflowId", "input", "instantField", "http")))
    if len(dump_json(target)) > _MAX_CHARACTERS:
        raise BadInput(f"{path}: must be at most {_MAX_CHARACTERS:,} characters of JSON")
    return target


def start_node(workflow: Workflow) -> Node | None:
    triggers = [node for node in workflow.nodes.values() if not node.disabled and is_trigger(node)]
    preferred = (node for node_type in _PREFERRED_STARTS for node in triggers if node.type == node_type)
    return next(preferred, triggers[0] if len(triggers) == 1 else None)


def first_run_of(
    target: Json, workflow: Workflow, schedule_id: str, instant: datetime, timezone: str
) -> FirstRun | None:
    """None if this version of the workflow has no node to start at."""
    if "nodeId" in target:
        for rule_owner, trigger in nodes_of_kind(workflow, TimedTrigger):
            if rule_owner.key == target["nodeId"]:
                return FirstRun(rule_owner.name, trigger.trigger(instant, workflow.timezone(timezone)))
        return None
    if "http" in target:
        which_run = {"onceward-schedule-id": schedule_id, "onceward-scheduled-at": format_instant(instant)}
        given = target["http"] | {"headers": which_run | target["http"]["headers"]}
    else:
        given = target["input"] if "input" in target else trigger_item(instant, workflow.timezone(timezone))
    node = start_node(workflow)
    items = given if isinstance(given, list) else [given]
    if "instantField" in target:
        items = [each | {target["instantField"]: format_instant(instant)} for each in items]
    return FirstRun(node.name, [[{"json": each} for each in items]]) if node else None


def _read_workflow(fields: Fields) -> dict[str, Json]:
    if fields.get("workflowId") is None:
        fields.refuse("workflowId", "is required, unless the target is an http call")
    workflow_id, given = fields.text("workflowId"), fields.get("input")
    if not WORKFLOW_ID.fullmatch(workflow_id):
        fields.refuse("workflowId", f"{shown(workflow_id)} is not a workflow's id")
    target: dict[str, Json] = {"workflowId": workflow_id}
    if instant_field := fields.text("instantField", ""):
        target["instantField"] = instant_field
    if given is None:
        return target
    if not all(isinstance(each, dict) for each in (given if given and isinstance(given, list) else [given])):
        fields.refuse("input", f"must be an object, or a list of objects with one for each item, not {shown(given)}")
    return target | {"input": given}


def _read_call(value: Json, path: str) -> dict[str, Json]:
    fields = Fields(value, path, _HTTP_FIELDS)
    call = {
        "method": fields.text("method", "POST").upper(),
        "url": fields.text("url"),
        "headers": fields.get("headers", {}),
        **({} if fields.get("body") is None else {"body": fields.get("body")}),
        "timeoutSeconds": fields.number("timeoutSeconds", 30, 1, 3600),
        "retries": fields.number("retries", 5, 0, 50),
        "backoffSeconds": fields.number("backoffSeconds", 5, 1, 3600),
        **{name: fields.text(name) for name in CREDENTIAL_FIELDS if fields.get(name) is not None},
    }
    if call["method"] not in METHODS:
        fields.refuse("method", f"must be one of {', '.join(METHODS)}, not {shown(call['method'])}")
    if not isinstance(call["headers"], dict) or not all(isinstance(each, str) for each in call["headers"].values()):
        fields.refuse("headers", "must be an object whose values are text")
    at_fault = "url"
    try:
        parse_url(call["url"])
        at_fault = "headers"
        first_hop(request_of(cast(Call, call)), None)
    except BadRequest as error:
        fields.refuse(at_fault, str(error))
    return call
