"""A schedule's JSON: checked on the way in, and written out again. Pure."""

import json
import re
from datetime import datetime
from itertools import islice
from typing import NamedTuple, get_args

from app.platform.errors import BadInput
from app.platform.fields import Fields, shown
from app.services.schedules.targets import read_target
from engine.model.values import Json, dump_json
from scheduler.admission import OverlapPolicy
from scheduler.clock import format_instant
from scheduler.recurrence import InvalidRecurrence, Recurrence, parse_recurrence
from scheduler.recurrence.elapsed import OneOff
from scheduler.schedules import Definition, Misfire, Schedule
from scheduler.schedules.model import DEFAULT_CATCH_UP_LIMIT, DEFAULT_GRACE_SECONDS, ID_PREFIX
from scheduler.schedules.timetable import to_millisecond

# A name must be safe in a URL's path and in a text column.
KEY = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff/]{1,200}")
MAX_RUNS_AT_ONCE = 1000  # of a preview, a backfill or a catch-up

_DAY = 86400
_RESERVED_NAMES = ("preview", "batch", "cancel", ".", "..")
_FIELDS = (
    "name",
    "schedule",
    "target",
    "misfire",
    "graceSeconds",
    "catchUpLimit",
    "overlap",
    "jitterSeconds",
    "startAt",
    "endAt",
)
# Fields that only responses have. They are ignored, so that a response can be sent back unchanged.
DERIVED = ("id", "status", "problem", "readOnly", "createdAt", "nextRun", "lastRun", "lastMiss", "missed")


class Spec(NamedTuple):
    name: str
    definition: Definition
    target: dict[str, Json]
    path: str  # where it stands in the request


def read_spec(body: Json, path: str = "") -> Spec:
    fields = Fields(body, path, _FIELDS, DERIVED)
    name, target = _name(fields), read_target(fields.required("target"), fields.path("target"))
    if isinstance(recurrence := _recurrence(fields), OneOff):
        fields.check_year("schedule.at", recurrence.at)
    start_at, end_at = (moment and to_millisecond(moment) for moment in map(fields.optional_time, ("startAt", "endAt")))
    if start_at and end_at and end_at < start_at:
        fields.refuse("endAt", "must not be before startAt")
    definition = Definition(
        dump_json(fields.get("schedule")),
        dump_json(target),
        fields.choice("misfire", "coalesce", get_args(Misfire)),
        fields.number("graceSeconds", DEFAULT_GRACE_SECONDS, 1, 30 * _DAY),
        fields.number("catchUpLimit", DEFAULT_CATCH_UP_LIMIT, 1, MAX_RUNS_AT_ONCE),
        fields.choice("overlap", "allow", get_args(OverlapPolicy)),
        fields.number("jitterSeconds", 0, 0, _DAY),
        start_at,
        end_at,
    )
    return Spec(name, definition, target, fields.path(""))


def written(schedule: Schedule) -> dict[str, Json]:
    definition = schedule.definition
    return {
        "name": schedule.name,
        "schedule": json.loads(definition.recurrence),
        "target": json.loads(definition.target),
        "misfire": definition.misfire,
        "graceSeconds": definition.grace_seconds,
        "catchUpLimit": definition.catch_up_limit,
        "overlap": definition.overlap,
        "jitterSeconds": definition.jitter_seconds,
        "startAt": definition.start_at and format_instant(definition.start_at),
        "endAt": definition.end_at and format_instant(definition.end_at),
    }


def preview(body: Json, now: datetime) -> list[str]:
    fields = Fields(body, "", ("schedule", "after", "count"))
    instants = _recurrence(fields).instants(fields.optional_time("after") or now.replace(microsecond=0))
    wanted = islice(instants, fields.number("count", 10, 0, MAX_RUNS_AT_ONCE))
    return [format_instant(instant).replace(".000Z", "Z") for instant in wanted]


def _name(fields: Fields) -> str:
    name = fields.text("name")
    if not KEY.fullmatch(name):
        fields.refuse("name", f"must be 1 to 200 characters without a slash or a control character, not {shown(name)}")
    if name in _RESERVED_NAMES or name.startswith(ID_PREFIX):
        fields.refuse("name", f"must not start with {ID_PREFIX} or be one of {' '.join(_RESERVED_NAMES)}")
    return name


def _recurrence(fields: Fields) -> Recurrence:
    try:
        return parse_recurrence(fields.required("schedule"))
    except InvalidRecurrence as error:
        field = "schedule" if error.field == "schedule" else f"schedule.{error.field}"
        raise BadInput(f"{fields.path(field)}: {error.cause}") from None
