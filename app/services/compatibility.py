"""Leaves a task for another instance: one that can read what a newer release has written, or that has a package."""

import structlog

from app.services.event_types import TYPES
from engine.context.workers import queue_of_package
from engine.history import events
from engine.packages.catalog import MissingPackage
from scheduler.worker import Handler
from scheduler.worker.lease import Lease
from scheduler.worker.reaper import RELEASED
from scheduler.writes import Event, Move, kind_of

_OTHER_TASKS = ("run.", "poll.", "listener.", "hook.", "hooks.", "message.")
# The newest version of each type that this release reads in the stream of a task.
KNOWN = events.versions() | {name: 1 for name in TYPES if name.startswith(_OTHER_TASKS)}

_LONGEST_PAUSE = 300

_logger = structlog.get_logger()


def deferring_unknown_events(handler: Handler) -> Handler:
    async def handle(lease: Lease, history: list[Event]) -> None:
        unknown = next((each for each in history if not _is_known(each)), None)
        if unknown is None:
            await handler(lease, history)
            return
        what = f"{unknown.type} version {unknown.version}"
        _logger.warning("a task is left for a newer release", stream=lease.stream, unknown=what)
        times_left = sum(each.type == RELEASED.type and "unknown" in each.facts for each in history)
        pause = min(2**times_left, _LONGEST_PAUSE)
        await lease.end_claim(RELEASED.with_facts({"unknown": what}), Move("waiting", after=pause))

    return handle


def deferring_missing_packages(handler: Handler, seconds: float | None = None) -> Handler:
    """After `seconds`, any instance may claim the task again."""

    async def handle(lease: Lease, history: list[Event]) -> None:
        try:
            await handler(lease, history)
        except MissingPackage as missing:
            queue = queue_for(kind_of(lease.stream), missing.package)
            await lease.end_claim(RELEASED.with_facts({"queue": queue}), Move("waiting", after=seconds, queue=queue))

    return handle


def queue_for(kind: str, package: str) -> str:
    """A worker claims whatever is in its queues, so each kind of task has its own."""
    return f"{queue_of_package(package)}:{kind}"


def _is_known(event: Event) -> bool:
    """What bookkeeping means for a task is in its columns, which every release reads alike."""
    return event.is_bookkeeping or event.version <= KNOWN.get(event.type, 0)
