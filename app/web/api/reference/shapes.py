"""The objects that the API takes and gives. Handlers work on raw JSON, so tests hold the two together."""

from typing import get_args, get_type_hints

from pydantic.json_schema import models_json_schema

from app.services.actions.bulk_retry import Verdict
from app.services.credentials.kinds import KINDS
from app.services.executions.summary import Status
from app.services.schedules import listing, spec, targets
from app.web.api.reference.notation import (
    ANYTHING,
    FLAG,
    OBJECT,
    REFERENCE,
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
    map_of,
    named,
    or_null,
    record,
)
from engine.history.events import Mode
from engine.model.workflow import Node, Settings
from scheduler.admission import OverlapPolicy
from scheduler.recurrence.recurring import Unit
from scheduler.schedules import Misfire

_DAY = 86400
_CREDENTIAL_FIELDS = {"string": TEXT, "number": WHOLE, "boolean": FLAG, "json": either(TEXT, OBJECT)}


def shapes() -> dict[str, Schema]:
    error = record({"code": WHOLE, "message": TEXT})
    return {**_workflows(), **_executions(), **_schedules(), **_secrets(), "Error": error}


def _workflows() -> dict[str, Schema]:
    _, models = models_json_schema([(Node, "validation"), (Settings, "validation")], ref_template=REFERENCE)
    connection = record({"node": TEXT, "type?": TEXT, "index?": WHOLE}, additionalProperties=True)
    example = {
        "name": "Greeting",
        "nodes": [{"name": "Start", "type": "n8n-nodes-base.manualTrigger"}],
        "connections": {},
    }
    stored = {"name": TEXT, "nodes": list_of(OBJECT)}
    as_saved = {"additionalProperties": True, "description": "It also has every other field that it was saved with."}
    version = {"versionId": UUID, "workflowId": TEXT, "createdAt": TIME}
    return {
        "WorkflowExport": record(
            {
                "name?": TEXT,
                "nodes": list_of(named("Node")),
                "connections?": map_of(map_of(list_of(or_null(list_of(connection))))),
                "settings?": named("Settings"),
            },
            additionalProperties=True,
            description="A workflow as n8n exports it. Other fields are kept.",
            examples=[example],
        ),
        "Workflow": record(
            {
                "id": TEXT,
                **stored,
                **dict.fromkeys(("active", "paused", "isArchived"), FLAG),
                **dict.fromkeys(("createdAt", "updatedAt"), TIME),
                "versionId": UUID,
                "activeVersionId": or_null(UUID),
                "activeVersion": or_null(named("Version")),
            },
            **as_saved,
        ),
        "Version": record(stored | version, **as_saved),
        "VersionSummary": record(version),
        **models["$defs"],
    }


def _executions() -> dict[str, Schema]:
    execution = {
        "id": TEXT,
        "status": choice(get_args(Status)),
        "mode": choice(get_args(Mode)),
        "finished": FLAG,
        "workflowId": TEXT,
        "workflowVersionId": UUID,
        **dict.fromkeys(("scheduleId", "retryOf", "retrySuccessId"), or_null(TEXT)),
        "createdAt": TIME,
        **dict.fromkeys(("startedAt", "stoppedAt", "waitTill"), or_null(TIME)),
        "erasedAt": or_null(TIME),
        "customData": map_of(TEXT),
        "traceId?": TEXT,
        "data?": record({"resultData": OBJECT}),
        "workflowData?": OBJECT,
    }
    return {
        "Execution": record(execution),
        "ErasedExecution": record(execution | {"id": WHOLE}),
        "RetryVerdict": record(
            {
                **dict.fromkeys(("id", "workflowId"), TEXT),
                "outcome": choice(get_args(get_type_hints(Verdict)["outcome"])),
                **dict.fromkeys(("retryId", "reason"), or_null(TEXT)),
            }
        ),
        "Event": record(
            {
                **dict.fromkeys(("id", "type", "stream"), TEXT),
                **dict.fromkeys(("version", "seq"), WHOLE),
                "at": TIME,
                **dict.fromkeys(("executionId", "workflowId", "scheduleId", "instance"), or_null(TEXT)),
                "epoch": or_null(WHOLE),
                "facts": OBJECT,
                "data?": ANYTHING,
                "dataError?": TEXT,
            }
        ),
    }


def _schedules() -> dict[str, Schema]:
    cron = {"expression": TEXT | {"examples": ["0 9 * * MON-FRI"]}, "timezone": TEXT | {"examples": ["Europe/Berlin"]}}
    recurrences = {
        "cron": cron,
        "interval": {"seconds": WHOLE | {"minimum": 1}, "second?": or_null(between(0, 59))},
        "one_off": {"at": TIME},
        "recurring_cron": cron | {"every": WHOLE | {"minimum": 2}, "unit": choice(Unit)},
    }
    call = {
        "url": TEXT | {"examples": ["https://example.com/invoices"]},
        "method?": choice(targets.METHODS),
        "headers?": map_of(TEXT),
        "body?": ANYTHING,
        **dict.fromkeys(("timeoutSeconds?", "backoffSeconds?"), between(1, 3600)),
        "retries?": between(0, 50),
        **{f"{name}?": TEXT for name in targets.CREDENTIAL_FIELDS},
    }
    needed = {"schedule": named("Recurrence"), "target": named("Target")}
    policies = {
        "misfire": choice(get_args(Misfire)),
        "graceSeconds": between(1, 30 * _DAY),
        "catchUpLimit": between(1, spec.MAX_RUNS_AT_ONCE),
        "overlap": choice(get_args(OverlapPolicy)),
        "jitterSeconds": between(0, _DAY),
    }
    ignored = {
        "patternProperties": {f"^({'|'.join(spec.DERIVED)})$": ANYTHING},
        "description": "The fields that an answer adds are ignored, so a Schedule can be sent back as it came.",
    }
    optional = {f"{name}?": each for name, each in (policies | {"startAt": TIME, "endAt": TIME}).items()}
    example = {
        "name": "invoices",
        "schedule": {"kind": "cron", "expression": "0 9 * * MON-FRI", "timezone": "Europe/Berlin"},
        "target": {"http": {"url": "https://example.com/invoices"}},
    }
    return {
        "Recurrence": either(
            *(record({"kind": choice([kind])} | own, additionalProperties=False) for kind, own in recurrences.items())
        ),
        "Target": either(
            form({"workflowId": TEXT, "input?": either(OBJECT, list_of(OBJECT, minItems=1)), "instantField?": TEXT}),
            form({"http": form(call)}),
        ),
        "NewSchedule": form({"name": TEXT} | needed | optional, examples=[example], **ignored),
        "ScheduleReplacement": form({"name?": TEXT} | needed | optional, **ignored),
        "ScheduleChanges": form(
            {"name?": TEXT} | {f"{name}?": each for name, each in needed.items()} | optional, **ignored
        ),
        "Schedule": record(
            {
                **dict.fromkeys(("id", "name"), TEXT),
                "schedule": OBJECT | {"description": "A Recurrence."},
                "target": OBJECT | {"description": "A Target, or the node of a workflow's trigger."},
                **policies,
                **dict.fromkeys(("startAt", "endAt", "nextRun"), or_null(TIME)),
                "status": choice(get_args(listing.Status)),
                "problem": or_null(TEXT),
                "readOnly": FLAG,
                "createdAt": TIME,
                "lastRun": or_null(record({"instant": TIME, "executionId": TEXT, "status": or_null(TEXT)})),
                "lastMiss": or_null(record({"reason": TEXT, "from": TIME, "to": TIME, "count": WHOLE})),
                "missed?": map_of(WHOLE),
            }
        ),
    }


def _secrets() -> dict[str, Schema]:
    def credential(kind: str) -> Schema:
        data = {
            f"{name}?": choice(field) if isinstance(field, tuple) else _CREDENTIAL_FIELDS[field]
            for name, field in KINDS[kind].items()
        }
        return record({"name": TEXT, "type": choice([kind]), "data": record(data)})

    key = {"name": TEXT, "readOnly": FLAG, "createdAt": TIME, "revokedAt": or_null(TIME)}
    return {
        "NewCredential": either(*map(credential, KINDS)),
        "Credential": record(
            {"id": TEXT, "name": TEXT, "type": choice(KINDS), "isManaged": FLAG, "createdAt": TIME, "updatedAt": TIME}
        ),
        "Key": record(key),
        "KeyWithSecret": record(key | {"key": TEXT}),
    }
