"""Leaves a task whose stream a newer release has written to for an instance that can read it."""

import structlog

from app.services.event_types import TYPES
from engine.history import events
from scheduler.worker import Handler
from scheduler.worker.lease import Lease
from scheduler.worker.reaper import RELEASED
from scheduler.writes import Event, Move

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
        await lease.end_claim(RELEASED._replace(facts={"unknown": what}), Move("waiting", after=pause))

    return handle


def _is_known(event: Event) -> bool:
    """What bookkeeping means for a task is in its columns, which every release reads alike."""
    return event.is_bookkeeping or event.version <= KNOWN.get(event.type, 0)
