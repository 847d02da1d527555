"""Whether a schedule's runs happened, and if not, why."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from app.platform.errors import BadInput, NotFound
from app.platform.fields import shown
from app.services.credentials.store import NAME
from app.services.schedules.listing import no_such_schedule
from app.services.schedules.spec import KEY
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Database, Row
from scheduler.schedules import Schedule

_MOST_SCHEDULES = 100
WHY_MISSED = {
    "late": "no worker reached it in time, and the misfire policy drops late runs",
    "limit": "more runs were overdue than catchUpLimit allows",
    "overlap": "an earlier execution had not ended",
    "paused": "the schedule was paused",
    "withdrawn": "its rule was changed or removed",
    "unpublished": "its workflow was not published",
    "crashed": "starting it crashed five times",
}


async def schedules_called(database: Database, key: str) -> list[Schedule]:
    """The schedule with this name or id, or those that start the workflow with it."""
    is_text = KEY.fullmatch(key) or NAME.fullmatch(key)
    rows = await database.fetch("overview.schedules_called", key, _MOST_SCHEDULES + 1) if is_text else []
    schedules = [Schedule.of(row) for row in rows]
    if not schedules:
        raise NotFound(f"there is no schedule {shown(key)}, and no workflow of that name has one")
    schedules = [each for each in schedules if key in (each.id, each.name)] or schedules
    if len(schedules) > _MOST_SCHEDULES:
        raise BadInput(f"over {_MOST_SCHEDULES} schedules start the workflow {shown(key)}; name one of them")
    return schedules


async def id_of_schedule(database: Database, key: str) -> str:
    """By its own name or id or, for a trigger's rule, by its workflow's."""
    is_text = KEY.fullmatch(key) or NAME.fullmatch(key)
    rows = await database.fetch("overview.schedules_shown_as", key) if is_text else []
    ids: list[str] = [row["id"] for row in rows if key in (row["id"], row["name"])] or [row["id"] for row in rows]
    if not ids:
        raise no_such_schedule(key)
    if len(ids) > 1:
        raise BadInput(f"{shown(key)} has several rules; name one of them: {', '.join(ids)}")
    return ids[0]


async def runs_of(
    database: Database,
    schedules: Sequence[Schedule],
    since: datetime | None,
    until: datetime | None,
    now: datetime,
    limit: int,
) -> list[dict[str, Json]]:
    """Newest first. A missed range counts as one, and is given whole if it touches the period."""
    start, end = format_instant(since) if since else "", format_instant(until) if until else "~"
    rows = await database.fetch("overview.runs", [each.id for each in schedules], start, end, limit)
    return [_described(row, now) for row in rows]


def why_no_record(schedule: Schedule, since: datetime, until: datetime, now: datetime) -> str:
    """Explains why the log has no run in this period."""
    if until <= schedule.created_at:
        return "the schedule did not exist yet"
    if schedule.problem or schedule.quarantined_at:
        return f"the schedule cannot run: {schedule.problem or 'it has lost its workflow'}"
    instant = None
    with suppress(ValueError):
        last = until - timedelta(microseconds=1)
        instant = next(schedule.definition.timetable.between(since, last, schedule.origin or schedule.created_at), None)
    if instant is None:
        return "its rule, as it is now, has no instant then"
    if instant > now:
        return "it is not due yet"
    if schedule.next_at and instant >= schedule.next_at:
        return WHY_MISSED["paused"] if schedule.paused else "it is overdue, and no worker has planned it"
    return "the rule was different then, or retention has removed the record"


def _described(row: Row, now: datetime) -> dict[str, Json]:
    why = WHY_MISSED.get(row["reason"])
    if row["outcome"] == "planned":
        why = "it is due, and no worker has started it" if row["instant"] < now else "it is not due yet"
    elif row["outcome"] == "duplicate":
        why = "this instant had an execution already"
    return {
        "scheduleId": row["schedule_id"],
        "scheduleName": row["schedule_name"],
        "instant": format_instant(row["instant"]),
        "lastInstant": format_instant(row["last_instant"]),
        "count": row["count"],
        "outcome": row["outcome"],
        "reason": row["reason"],
        "why": why,
        "recordedAt": format_instant(row["recorded_at"]),
        "executionId": row["execution_id"] and str(row["execution_id"]),
        "executionStatus": row["execution_status"],
    }
