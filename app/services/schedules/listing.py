"""Schedules with their next and last runs."""

from typing import Literal

from app.platform.errors import NotFound
from app.platform.fields import shown
from app.services.executions.journal import execution_id_of
from app.services.schedules.spec import KEY, written
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Database, Row
from scheduler.schedules import Schedule

Status = Literal["active", "paused", "finished", "unplannable", "quarantined"]


def no_such_schedule(key: str) -> NotFound:
    return NotFound(f"there is no schedule {shown(key)}")


async def row_of(database: Database, key: str) -> Row:
    """By id or name."""
    row = await database.fetchrow("schedules.list", key, "", "", None, None, 1) if KEY.fullmatch(key) else None
    if row is None:
        raise no_such_schedule(key)
    return row


async def find(database: Database, key: str) -> dict[str, Json]:
    """With the counts of its missed runs, as far back as the log reaches."""
    row = await row_of(database, key)
    misses = await database.fetch("schedules.misses", row["id"])
    return described(row) | {"missed": {each["reason"]: each["count"] for each in misses}}


async def search(
    database: Database, *, after: str, prefix: str, workflow_id: str | None, status: Status | None, limit: int
) -> list[Row]:
    """In the order of their names."""
    return await database.fetch("schedules.list", None, after, prefix, workflow_id, status, limit)


def described(row: Row) -> dict[str, Json]:
    schedule, last = Schedule.of(row), row["last_run"]
    unplanned = schedule.next_at and row["status"] == "active" and format_instant(schedule.next_at)
    return {
        "id": schedule.id,
        **written(schedule),
        "readOnly": schedule.owner is not None,
        "status": row["status"],
        "problem": schedule.problem,
        "createdAt": format_instant(schedule.created_at),
        "nextRun": row["pending_instant"] or unplanned or None,
        "lastRun": last
        and {"instant": last["instant"], "executionId": execution_id_of(last["started"]), "status": row["last_status"]},
        "lastMiss": row["last_miss"] and {key: row["last_miss"][key] for key in ("reason", "from", "to", "count")},
    }
