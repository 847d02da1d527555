"""A task's row as its stream's events give it, with which `onceward verify` checks onceward.project_tasks."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scheduler.writes import HOLDER, Event

PRIORITIZED = "task.prioritized"
REQUEUED = "task.requeued"


class Task(NamedTuple):
    stream: str
    state: str
    due_at: datetime | None
    epoch: int
    owner: str | None
    subject: str | None
    schedule_id: str | None
    priority: int
    holder: str | None
    queue: str | None
    queued_at: datetime | None

    def without_heartbeats(self) -> "Task":
        """The end of a lease is the one thing that moves without an event."""
        return self._replace(due_at=None) if self.state == "running" else self


def task_of(history: Sequence[Event]) -> Task | None:
    moves = [event for event in history if event.task_state]
    if not moves or (state := moves[-1].task_state or "") == "done":
        return None
    first, last = moves[0], moves[-1]
    epoch = sum(move.task_state == "running" for move in moves)
    owner = last.instance if state == "running" else None
    priority = next((event.facts["priority"] for event in history if event.type == PRIORITIZED), 0)
    queue = last.facts.get("queue") if state == "waiting" else None
    place = named_holder(moves), queue, last.at if queue else None
    return Task(first.stream, state, last.task_due, epoch, owner, first.subject, first.schedule_id, priority, *place)


def named_holder(history: Sequence[Event]) -> str | None:
    return next((each.facts[HOLDER] for each in reversed(history) if each.task_state and HOLDER in each.facts), None)
