"""What a handler's signature does not say: its purpose, its body, its answers and its own refusals."""

from collections.abc import Mapping
from typing import NamedTuple, get_args

from app.services.actions.bulk_retry import BATCH
from app.services.schedules.editing import MAX_BATCH
from app.services.schedules.spec import MAX_RUNS_AT_ONCE
from app.web.api.reference.notation import (
    ANYTHING,
    FLAG,
    OBJECT,
    TEXT,
    TIME,
    UUID,
    WHOLE,
    Schema,
    between,
    choice,
    either,
    form,
    list_of,
    named,
    or_null,
    page_of,
    record,
)
from engine.history.events import ChangedWrites, Mode


class Operation(NamedTuple):
    summary: str
    answer: Schema
    body: Schema | None = None
    statuses: tuple[int, ...] = (200,)  # without the refusals that follow from its method, path and body


_WORKFLOW, _EXECUTION, _SCHEDULE, _CREDENTIAL = map(named, ("Workflow", "Execution", "Schedule", "Credential"))
_TEXTS = either(TEXT, list_of(TEXT))
_TRIAL = {"trigger?": TEXT, "until?": TEXT, "pinData?": OBJECT}
_RETRY = {"loadWorkflow?": FLAG, "newKeys?": FLAG, "changedWrites?": choice(get_args(ChangedWrites))}
_CAN_CONFLICT = (200, 409)

# By controller and method.
OPERATIONS: Mapping[str, Operation] = {
    "Workflows.index": Operation("List workflows", page_of("Workflow")),
    "Workflows.create": Operation("Create a workflow, unpublished", _WORKFLOW, named("WorkflowExport")),
    "Workflows.show": Operation("Read a workflow's draft and published version", _WORKFLOW),
    "Workflows.update": Operation(
        "Save a new draft; settings that are left out stay, and null removes one",
        _WORKFLOW,
        named("WorkflowExport"),
        _CAN_CONFLICT,
    ),
    "Workflows.remove": Operation("Delete an unpublished workflow", _WORKFLOW, None, _CAN_CONFLICT),
    "Workflows.publish": Operation(
        "Publish the draft, or an earlier version", _WORKFLOW, record({"versionId?": or_null(UUID)}), _CAN_CONFLICT
    ),
    "Workflows.unpublish": Operation("Unpublish a workflow", _WORKFLOW, None, _CAN_CONFLICT),
    "Workflows.pause": Operation("Pause a workflow: its calls are accepted, and wait", _WORKFLOW),
    "Workflows.resume": Operation("Resume a paused workflow", _WORKFLOW),
    "Workflows.versions": Operation("List a workflow's versions, newest first", page_of("VersionSummary")),
    "Workflows.version": Operation("Read one version", named("Version")),
    "Drafts.run": Operation(
        "Start a manual execution of the draft",
        record({"executionId": TEXT, "workflowVersionId": UUID}),
        form(_TRIAL | {"input?": ANYTHING, "reuse?": either(TEXT, WHOLE)}),
        (202,),
    ),
    "Drafts.test": Operation(
        "Let the draft take one test call",
        record({"executionId": TEXT, "expiresAt": TIME, "addresses": list_of(record({"method": TEXT, "url": TEXT}))}),
        form(_TRIAL),
        _CAN_CONFLICT,
    ),
    "Executions.index": Operation("List executions, newest first", page_of("Execution")),
    "Executions.show": Operation("Read an execution, as it is or as it was", _EXECUTION),
    "Executions.stop": Operation("Cancel an execution", _EXECUTION, None, (200, 202, 409)),
    "Executions.retry": Operation(
        "Retry an execution from its failed node", _EXECUTION, record(_RETRY), (200, 202, 409)
    ),
    "Actions.retry_matching": Operation(
        "Retry the executions that match a filter, a page at a time",
        page_of("RetryVerdict"),
        form(
            dict.fromkeys(("status?", "mode?", "label?"), _TEXTS)
            | dict.fromkeys(("workflowId?", "scheduleId?", "since?", "until?", "cursor?"), TEXT)
            | _RETRY
            | {"dryRun?": FLAG, "limit?": between(1, BATCH)}
        ),
    ),
    "Actions.fork": Operation(
        "Start a new execution from a node of this one",
        _EXECUTION,
        form({"node": TEXT, "run?": WHOLE | {"minimum": 0}, "loadWorkflow?": FLAG}),
        (202, 409),
    ),
    "Actions.requeue": Operation("Bring a dead letter back", _EXECUTION, None, (202, 409)),
    "Actions.discard": Operation("Give a dead letter up", _EXECUTION, None, _CAN_CONFLICT),
    "Actions.erase": Operation("Erase the data of an execution", named("ErasedExecution"), None, _CAN_CONFLICT),
    "Events.index": Operation("Read the log, oldest first", page_of("Event"), None, (200, 410)),
    "Events.stream": Operation("Follow the log as server-sent events", TEXT, None, (200, 410)),
    "Schedules.index": Operation("List schedules, by name", page_of("Schedule")),
    "Schedules.create": Operation(
        "Create a schedule; the same one again changes nothing", _SCHEDULE, named("NewSchedule"), (200, 201, 409)
    ),
    "Schedules.create_many": Operation(
        "Create many schedules, all or none",
        record({"data": list_of(record({"id": TEXT, "name": TEXT, "created": FLAG}))}),
        form({"schedules": list_of(named("NewSchedule"), maxItems=MAX_BATCH)}),
        _CAN_CONFLICT,
    ),
    "Schedules.cancel": Operation(
        "Delete those of these schedules that still have a run to come",
        record(dict.fromkeys(("cancelled", "finished", "notFound"), list_of(TEXT))),
        form({"names": list_of(TEXT, maxItems=MAX_BATCH)}),
        _CAN_CONFLICT,
    ),
    "Schedules.preview": Operation(
        "List the next instants of a recurrence",
        record({"instants": list_of(TIME)}),
        form({"schedule": named("Recurrence"), "after?": TIME, "count?": between(0, MAX_RUNS_AT_ONCE)}),
    ),
    "Schedules.show": Operation("Read a schedule", _SCHEDULE),
    "Schedules.replace": Operation("Replace a schedule", _SCHEDULE, named("ScheduleReplacement"), _CAN_CONFLICT),
    "Schedules.edit": Operation("Change fields of a schedule", _SCHEDULE, named("ScheduleChanges"), _CAN_CONFLICT),
    "Schedules.remove": Operation("Delete a schedule", _SCHEDULE, None, _CAN_CONFLICT),
    "Schedules.pause": Operation("Pause a schedule", _SCHEDULE, None, _CAN_CONFLICT),
    "Schedules.resume": Operation("Resume a schedule", _SCHEDULE, None, _CAN_CONFLICT),
    "Schedules.run_now": Operation(
        "Start an extra run now", record({"scheduleId": TEXT, "instant": TIME}), None, (202, 409)
    ),
    "Schedules.backfill": Operation(
        "Run the past instants of a range",
        record({"scheduleId": TEXT, "instants": list_of(TIME)}),
        form({"from": TIME, "to": TIME, "force?": FLAG}),
        (202, 409),
    ),
    "Credentials.index": Operation("List credentials", page_of("Credential")),
    "Credentials.create": Operation("Create a credential", _CREDENTIAL, named("NewCredential")),
    "Credentials.show": Operation("Read a credential, without its data", _CREDENTIAL),
    "Credentials.update": Operation(
        "Change a credential",
        _CREDENTIAL,
        record({"name?": TEXT, "type?": TEXT, "data?": OBJECT, "isPartialData?": FLAG}),
        _CAN_CONFLICT,
    ),
    "Credentials.remove": Operation("Delete a credential", _CREDENTIAL),
    "ApiKeys.index": Operation("List API keys", page_of("Key")),
    "ApiKeys.create": Operation(
        "Create an API key; only this answer has its secret",
        named("KeyWithSecret"),
        form({"name": TEXT, "readOnly?": FLAG}),
        (201, 409),
    ),
    "ApiKeys.revoke": Operation("Revoke an API key", named("Key"), None, _CAN_CONFLICT),
    "alive": Operation("Whether the process is alive", record({"status": TEXT})),
    "ready": Operation("Whether the instance can serve", record({"status": TEXT}), None, (200, 503)),
    "scrape": Operation("Metrics, in Prometheus's text format", TEXT),
}

PARAMETERS: Mapping[str, str] = {
    "asOf": "The id of one of its events: shows it, with its data, as it stood just after that.",
    "cursor": "The nextCursor of the page before.",
    "excludePinnedData": "Leaves out pinData.",
    "idempotencyKey": "The key that its caller sent, or one that Onceward made for its outgoing calls.",
    "ignoreDataSizeLimit": "Changes nothing: data is always given whole.",
    "includeData": "Needs a full key.",
    "key": "A schedule's id or name.",
    "label": "key=value, or a value under any key.",
    "last": "Starts before this many of the newest events that match.",
    "Last-Event-ID": "Resumes after that message, whatever cursor and last say.",
    "mode": f"Any of {', '.join(get_args(Mode))}.",
    "offset": "Passes over this many before the first page.",
    "publishIfActive": "Whether a published workflow is published again.",
    "redactExecutionData": "Refused if it is true.",
    "scheduleId": "A schedule's id or name.",
    "since": "A time such as 2030-01-31T09:00:00Z. A list of only failed or canceled executions goes by their end.",
    "startedAfter": "Only those that started at or after this time.",
    "startedBefore": "Only those that started at or before this time.",
    "type": "An event type, or a family such as run.*",
    "until": "A time, which is not included.",
}
