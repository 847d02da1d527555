"""Ends a dead letter for good, without reading its data."""

from collections.abc import Sequence

from app.services.executions.journal import entry_of, execution_stream
from engine.history import events
from scheduler.tasks import task_of
from scheduler.writes import DONE, Entry, Event, Write

_CANCEL = entry_of(events.CancelRequested())
_DISCARDED = (Entry("task.discarded"), _CANCEL, entry_of(events.ExecutionFinished("canceled")))


def discarding(history: Sequence[Event]) -> list[Write]:
    """Its own end, and the cancelling of the children that it still waits for."""
    end = Write(history[0].stream, _DISCARDED, DONE, needs_task=True, after_seq=history[-1].seq)
    started = {
        each.facts["child"] for each in history if each.type == events.ChildStarted.TYPE and each.facts["awaited"]
    }
    finished = {each.facts["child"] for each in history if each.type == events.ChildFinished.TYPE}
    return [end, *(Write.signal(execution_stream(child), _CANCEL) for child in started - finished)]


def is_dead(history: Sequence[Event]) -> bool:
    return (task := task_of(history)) is not None and task.state == "dead"


def discarding_if_dead(history: Sequence[Event]) -> list[Write]:
    return discarding(history) if is_dead(history) else []
