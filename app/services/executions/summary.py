"""An execution's row in `onceward.executions`, as its events give it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from app.services.executions.journal import execution_id_of
from engine.history.events import ExecutionFinished, ExecutionWaiting
from scheduler.tasks import REQUEUED
from scheduler.writes import Event

Status = Literal["new", "running", "waiting", "success", "error", "canceled", "crashed"]


class Summary(NamedTuple):
    id: int
    workflow_id: str
    version_id: str
    mode: str
    status: Status
    created_at: datetime
    started_at: datetime | None = None
    stopped_at: datetime | None = None
    wait_till: datetime | None = None
    schedule_id: str | None = None


def summary_of(history: Sequence[Event]) -> Summary:
    created = history[0]
    facts, execution_id = created.facts, int(execution_id_of(created.stream))
    summary = Summary(execution_id, facts["workflow_id"], facts["version_id"], facts["mode"], "new", created.at)
    if created.task_state == "blocked":
        summary = summary._replace(wait_till=created.task_due)
    for event in history:
        if event.task_state == "running":
            started_at = summary.started_at or event.at
            summary = summary._replace(status="running", started_at=started_at, stopped_at=None, wait_till=None)
        elif event.task_state == "dead":
            summary = summary._replace(status="crashed", stopped_at=event.at)
        elif event.type == REQUEUED:
            summary = summary._replace(status="new", stopped_at=None)
        elif event.type == ExecutionWaiting.TYPE:
            summary = summary._replace(status="waiting", wait_till=event.task_due)
        elif event.type == ExecutionFinished.TYPE:
            summary = summary._replace(status=event.facts["status"], stopped_at=event.at)
    return summary._replace(schedule_id=created.schedule_id)
