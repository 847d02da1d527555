"""A schedule's JSON: checked on the way in, and written out again. Pure."""

import json
import re
from datetime import datetime
from itertools import islice
from typing import Annotated, NamedTuple, Self, TypeAlias

from pydantic import AfterValidator, PlainValidator, field_validator, model_validator

from app.platform.fields import Between, Input, InvalidField, Time, doc, matching, read_time
from app.services.schedules.targets import ERROR_WORKFLOW, Target
from app.services.workflows.listing import WORKFLOW_ID
from engine.model.values import Json, dump_json
from scheduler.admission import OverlapPolicy
from scheduler.clock import format_instant
from scheduler.recurrence import InvalidRecurrence, parse_recurrence
from scheduler.recurrence.spec import RecurrenceJson
from scheduler.schedules import Definition, Misfire, Schedule
from scheduler.schedules.model import DEFAULT_CATCH_UP_LIMIT, DEFAULT_GRACE_SECONDS, ID_PREFIX
from scheduler.schedules.timetable import to_millisecond

# A schedule's id or name. It must be safe in a URL's path and in a text column.
KEY = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff/]{1,200}")
MAX_RUNS_AT_ONCE = 1000  # of a preview, a backfill or a catch-up

_DAY = 86400
_RESERVED_NAMES = ("preview", "batch", "cancel", ".", "..")
# Fields that only answers have.
_DERIVED = ("id", "status", "problem", "readOnly", "createdAt", "nextRun", "lastRun", "lastMiss", "missed")
_EXAMPLE: Json = {
    "name": "invoices",
    "schedule": {"kind": "cron", "expression": "0 9 * * MON-FRI", "timezone": "Europe/Berlin"},
    "target": {"http": {"url": "https://example.com/invoices"}},
}


def _checked_recurrence(given: Json) -> Json:
    try:
        parse_recurrence(given)
    except InvalidRecurrence as error:
        raise ValueError(error.cause) if error.field == "schedule" else InvalidField(error.field, error.cause) from None
    return given


# Fields that requests and answers share.
Rule: TypeAlias = Annotated[
    Json, PlainValidator(_checked_recurrence, json_schema_input_type=RecurrenceJson), doc("When it falls due.")
]
Lateness: TypeAlias = Annotated[
    Misfire, doc("Which late runs start: none (skip), the newest (coalesce), or up to catchUpLimit (catch_up).")
]
Grace: TypeAlias = Annotated[int, Between(1, 30 * _DAY), doc("How long after its instant a run is not yet late.")]
CatchUpLimit: TypeAlias = Annotated[int, Between(1, MAX_RUNS_AT_ONCE), doc("How many late runs catch_up starts.")]
Overlap: TypeAlias = Annotated[OverlapPolicy, doc("What a run does while an earlier execution has not ended.")]
Jitter: TypeAlias = Annotated[
    int, Between(0, _DAY), doc("Delays each run by up to this long. An instant always gets the same delay.")
]
ErrorWorkflow: TypeAlias = Annotated[
    Annotated[str, matching(WORKFLOW_ID, "a workflow's id")] | None,
    doc("The workflow to start when a run fails or is missed."),
]
_Bound: TypeAlias = Annotated[Time, AfterValidator(to_millisecond)]


class Spec(NamedTuple):
    name: str
    definition: Definition
    target: dict[str, Json]
    path: str  # where it stands in the request, to go before a field's name
    error_workflow: str | None = None


class NewSchedule(Input):
    """The fields that an answer adds are ignored, so a Schedule can be sent back as it came."""

    name: Annotated[
        str,
        matching(KEY, "1 to 200 characters without a slash or a control character"),
        doc(
            "A unique name of up to 200 characters, without a slash. A finished schedule keeps it until it is removed."
        ),
    ]
    schedule: Rule
    target: Annotated[Target, doc("What each run starts, in up to 65,536 characters of JSON.")]
    misfire: Lateness = "coalesce"
    grace_seconds: Grace = DEFAULT_GRACE_SECONDS
    catch_up_limit: CatchUpLimit = DEFAULT_CATCH_UP_LIMIT
    overlap: Overlap = "allow"
    jitter_seconds: Jitter = 0
    start_at: Annotated[_Bound | None, doc("No run falls due before this time.")] = None
    end_at: Annotated[_Bound | None, doc("No run falls due after this time.")] = None
    error_workflow: ErrorWorkflow = None

    def spec(self, path: str = "") -> Spec:
        policies = self.misfire, self.grace_seconds, self.catch_up_limit, self.overlap, self.jitter_seconds
        target = self.target | ({ERROR_WORKFLOW: self.error_workflow} if self.error_workflow else {})
        definition = Definition(dump_json(self.schedule), dump_json(target), *policies, self.start_at, self.end_at)
        return Spec(self.name, definition, self.target, path, self.error_workflow)

    @classmethod
    def amend_schema(cls, schema: dict[str, Json]) -> None:
        super().amend_schema(schema)
        schema |= {"patternProperties": {f"^({'|'.join(_DERIVED)})$": {}}, "examples": [_EXAMPLE]}

    @model_validator(mode="before")
    @classmethod
    def _without_derived_fields(cls, given: Json) -> Json:
        return {name: given[name] for name in given if name not in _DERIVED} if isinstance(given, dict) else given

    @field_validator("name")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if name in _RESERVED_NAMES or name.startswith(ID_PREFIX):
            raise ValueError(f"must not start with {ID_PREFIX} or be one of {' '.join(_RESERVED_NAMES)}")
        return name

    @model_validator(mode="after")
    def _times_fit(self) -> Self:
        if self.start_at and self.end_at and self.end_at < self.start_at:
            raise InvalidField("endAt", "must not be before startAt")
        if "at" in self.schedule:
            try:
                read_time(self.schedule["at"])
            except ValueError as error:
                raise InvalidField("schedule.at", str(error)) from None
        return self


class ScheduleReplacement(NewSchedule):
    """Without a name, the schedule keeps the one that it has."""

    @classmethod
    def amend_schema(cls, schema: dict[str, Json]) -> None:
        schema["required"].remove("name")
        super().amend_schema(schema)


class ScheduleChanges(NewSchedule):
    """A field that is left out stays as it is, and null resets one to the default that NewSchedule gives."""

    @classmethod
    def amend_schema(cls, schema: dict[str, Json]) -> None:
        del schema["required"]
        for field in schema["properties"].values():
            field.pop("default", None)
        super().amend_schema(schema)


class ChangedTarget(Input, extra="ignore"):
    """Reads only the target of a change, which is checked before the schedule is locked."""

    target: Target | None = None


class Preview(Input):
    schedule: Rule
    after: Annotated[Time | None, doc("Only instants later than this. Without it, those later than now.")] = None
    count: Annotated[int, Between(0, MAX_RUNS_AT_ONCE), doc("How many instants to list.")] = 10

    def instants(self, now: datetime) -> list[str]:
        instants = parse_recurrence(self.schedule).instants(self.after or now.replace(microsecond=0))
        return [format_instant(instant).replace(".000Z", "Z") for instant in islice(instants, self.count)]


def written(schedule: Schedule) -> dict[str, Json]:
    definition = schedule.definition
    target = json.loads(definition.target)
    error_workflow = target.pop(ERROR_WORKFLOW, None)
    return {
        "name": schedule.name,
        "schedule": json.loads(definition.recurrence),
        "target": target,
        "misfire": definition.misfire,
        "graceSeconds": definition.grace_seconds,
        "catchUpLimit": definition.catch_up_limit,
        "overlap": definition.overlap,
        "jitterSeconds": definition.jitter_seconds,
        "startAt": definition.start_at and format_instant(definition.start_at),
        "endAt": definition.end_at and format_instant(definition.end_at),
        "errorWorkflow": error_workflow,
    }
