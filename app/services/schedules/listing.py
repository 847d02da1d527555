"""Schedules with their next and last runs."""

from typing import Annotated, Literal, NotRequired, cast

from typing_extensions import TypedDict

from app.platform.errors import NotFound
from app.platform.fields import TimeText, doc, shown
from app.services.access import key_in_use
from app.services.executions.journal import execution_id_of
from app.services.schedules import spec
from engine.model.values import Json
from scheduler import schedules
from scheduler.clock import format_instant
from scheduler.database import Database, Row
from scheduler.schedules.model import ID_PREFIX

Status = Literal["active", "paused", "finished", "unplannable", "quarantined"]


class LastRun(TypedDict):
    instant: Annotated[TimeText, doc("When it was due.")]
    executionId: Annotated[str, doc("The execution that it started.")]
    status: Annotated[str | None, doc("That execution's status, or null once retention has removed it.")]


LastMiss = TypedDict(
    "LastMiss",
    {
        "reason": Annotated[str, doc("Why the runs were missed, such as late, overlap or paused.")],
        "from": Annotated[TimeText, doc("The first instant that was missed.")],
        "to": Annotated[TimeText, doc("The last instant that was missed.")],
        "count": Annotated[int, doc("How many runs were missed.")],
    },
)


class Schedule(TypedDict):
    id: Annotated[str, doc("Its id, which never changes.")]
    name: Annotated[str, doc("Its unique name.")]
    schedule: Annotated[dict[str, Json], doc("When it falls due, as in NewSchedule.")]
    target: Annotated[dict[str, Json], doc("What each run starts: as in NewSchedule, or a workflow's trigger node.")]
    misfire: spec.Lateness
    graceSeconds: spec.Grace
    catchUpLimit: spec.CatchUpLimit
    overlap: spec.Overlap
    jitterSeconds: spec.Jitter
    startAt: Annotated[TimeText | None, doc("No run falls due before this time.")]
    endAt: Annotated[TimeText | None, doc("No run falls due after this time.")]
    errorWorkflow: spec.ErrorWorkflow
    readOnly: Annotated[bool, doc("Whether it is a rule of a trigger node, which only its workflow can change.")]
    status: Annotated[Status, doc("Whether it is starting runs.")]
    problem: Annotated[str | None, doc("Why it cannot run.")]
    createdAt: Annotated[TimeText, doc("When it was created.")]
    nextRun: Annotated[TimeText | None, doc("Its next regular run: never an extra one, a backfill or a catch-up.")]
    lastRun: Annotated[LastRun | None, doc("Its latest run that started.")]
    lastMiss: Annotated[LastMiss | None, doc("Its latest range of missed runs.")]
    missed: NotRequired[Annotated[dict[str, int], doc("The numbers of its missed runs, by reason. Not in lists.")]]


def no_such_schedule(key: str) -> NotFound:
    return NotFound(f"there is no schedule {shown(key)}")


async def row_of(database: Database, key: str) -> Row:
    """By id or name."""
    row = await database.fetchrow("schedules.list", key, "", "", None, None, 1) if spec.KEY.fullmatch(key) else None
    if row is None:
        raise no_such_schedule(key)
    return row


async def find(database: Database, key: str) -> Schedule:
    """With the counts of its missed runs, as far back as the log reaches."""
    row = await row_of(database, key)
    misses = await database.fetch("schedules.misses", row["id"])
    return {**described(row), "missed": {each["reason"]: each["count"] for each in misses}}


async def search(
    database: Database, after: str, limit: int, prefix: str, workflow_id: str | None, status: Status | None
) -> list[Row]:
    """In the order of their names, of those that the key may see."""
    rows: list[Row] = []
    for each in key_in_use.get().narrow(workflow_id):
        rows += await database.fetch("schedules.list", None, after, prefix, each, status, limit)
    return sorted(rows, key=lambda row: row["name"])[:limit]


async def search_as_shown(
    database: Database, after: str, limit: int, prefix: str, workflow_id: str | None, status: Status | None
) -> list[Row]:
    """People know a trigger's rule by its workflow's name, so `prefix` may also be of that."""
    rows = await search(database, after, limit, prefix, workflow_id, status)
    seen = key_in_use.get().narrow(workflow_id)
    for (each,) in await database.fetch("schedules.workflows_with_rules", prefix) if prefix else ():
        if None in seen or each in seen:
            rows += await search(database, after, limit, ID_PREFIX, each, status)  # a rule's name is its id
    return sorted({row["id"]: row for row in rows}.values(), key=lambda row: row["name"])[:limit]


def described(row: Row) -> Schedule:
    schedule, last = schedules.Schedule.of(row), row["last_run"]
    unplanned = schedule.next_at and row["status"] == "active" and format_instant(schedule.next_at)
    answer = {
        "id": schedule.id,
        **spec.written(schedule),
        "readOnly": schedule.owner is not None,
        "status": row["status"],
        "problem": schedule.problem,
        "createdAt": format_instant(schedule.created_at),
        "nextRun": row["pending_instant"] or unplanned or None,
        "lastRun": last
        and {"instant": last["instant"], "executionId": execution_id_of(last["started"]), "status": row["last_status"]},
        "lastMiss": row["last_miss"] and {key: row["last_miss"][key] for key in ("reason", "from", "to", "count")},
    }
    return cast(Schedule, answer)
