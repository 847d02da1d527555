"""What a schedule starts: a workflow with its input, or one HTTP call. Pure."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple, Self, TypeAlias, cast

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, field_validator, model_validator

from app.platform.fields import Between, Input, InvalidField, Text, doc, expecting, matching
from app.services.workflows.entry import is_trigger
from app.services.workflows.listing import WORKFLOW_ID
from engine.context.triggers.scheduled import TimedTrigger
from engine.http.hops import BadRequest, first_hop, parse_url
from engine.model.values import Json, Outputs, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.network.scheduled_call import Call, request_of
from engine.nodes.registry import nodes_of_kind
from engine.nodes.remote.function import function_in
from engine.nodes.remote.items import scheduled_item
from engine.nodes.triggers.schedule.item import trigger_item
from scheduler.clock import format_instant

ERROR_WORKFLOW = "errorWorkflow"  # stored in the target, which each planned run carries
CREDENTIAL_FIELDS = ("credentialId", "signingCredentialId")

_MAX_CHARACTERS = 64 * 2**10
_PREFERRED_STARTS = ("n8n-nodes-base.executeWorkflowTrigger", "n8n-nodes-base.manualTrigger")


class FirstRun(NamedTuple):
    """The first node run of an execution."""

    node: str
    outputs: Outputs


class _Stored(Input):
    def stored(self) -> dict[str, Json]:
        """With its defaults written out, so that a later change of them changes no schedule."""
        given = ((name, value) for name, (_, value) in zip(self.field_names(), self, strict=True) if value is not None)
        return {name: value.stored() if isinstance(value, _Stored) else value for name, value in given}


class WorkflowTarget(_Stored):
    """Starts the published version of a workflow."""

    workflow_id: Annotated[str, matching(WORKFLOW_ID, "a workflow's id"), doc("The workflow to start.")]
    instant_field: Annotated[
        Text | None, AfterValidator(lambda name: name or None), doc("A field to add to each item, with the instant.")
    ] = None
    input: Annotated[
        dict[str, Json] | Annotated[list[dict[str, Json]], Field(min_length=1)] | None,
        expecting("an object, or a list of objects with one for each item"),
        doc("Its item or items. Without this, it gets the item of a Schedule Trigger."),
    ] = None


class HttpCall(_Stored):
    """It is stored and logged as it is, so keep secrets in a credential."""

    method: Annotated[
        Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
        BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
        doc("The request's method."),
    ] = "POST"
    url: Annotated[Text, doc("The address to call.", examples=["https://example.com/invoices"])]
    headers: Annotated[dict[str, str], doc("The request's headers.")] = Field(default={})
    body: Annotated[Json, doc("Text is sent as it is, and any other value as JSON.")] = None
    timeout_seconds: Annotated[int, Between(1, 3600), doc("How long each try may take.")] = 30
    retries: Annotated[int, Between(0, 50), doc("How often to try again after no answer, 408, 425, 429 or 5xx.")] = 5
    backoff_seconds: Annotated[int, Between(1, 3600), doc("The first pause between tries, which then doubles.")] = 5
    credential_id: Annotated[Text | None, doc("The id or name of a generic HTTP credential.")] = None
    signing_credential_id: Annotated[
        Text | None, doc("The id or name of a crypto credential, which signs each try as Standard Webhooks specifies.")
    ] = None

    @field_validator("headers", mode="before")
    @classmethod
    def _headers_are_text(cls, headers: Json) -> Json:
        """The usual refusal would quote them, and they may hold a secret."""
        if not isinstance(headers, dict) or not all(isinstance(each, str) for each in headers.values()):
            raise ValueError("must be an object whose values are text")
        return headers

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        at_fault = "url"
        try:
            parse_url(self.url)
            at_fault = "headers"
            first_hop(request_of(cast(Call, self.stored())), None)
        except BadRequest as error:
            raise InvalidField(at_fault, str(error)) from None
        return self


class HttpTarget(_Stored):
    """Calls a URL, in an execution of its own."""

    http: Annotated[HttpCall, doc("The call to make.")]


def _stored_target(value: Json) -> dict[str, Json]:
    is_call = isinstance(value, dict) and value.get("http") is not None
    if isinstance(value, dict) and not is_call and value.get("workflowId") is None:
        raise InvalidField("workflowId", "is required, unless the target is an http call")
    target = (HttpTarget if is_call else WorkflowTarget).model_validate(value).stored()
    if len(dump_json(target)) > _MAX_CHARACTERS:
        raise ValueError(f"must be at most {_MAX_CHARACTERS:,} characters of JSON")
    return target


Target: TypeAlias = Annotated[
    dict[str, Json], PlainValidator(_stored_target, json_schema_input_type=WorkflowTarget | HttpTarget)
]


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
        if function_in(workflow):
            given = scheduled_item(target.get("input"), format_instant(instant))["json"]
    node = start_node(workflow)
    items = given if isinstance(given, list) else [given]
    if "instantField" in target:
        items = [each | {target["instantField"]: format_instant(instant)} for each in items]
    return FirstRun(node.name, [[{"json": each} for each in items]]) if node else None


def owner_of_runs(target: Json, schedule_id: str) -> str:
    return f"{target['workflowId']}:{target['nodeId']}" if "nodeId" in target else schedule_id


def start_key(owner: str, instant: datetime) -> str:
    """This dedup key makes an instant start once, even if a trigger's rules change or several of them match it."""
    return f"{owner}:{format_instant(instant)}"
