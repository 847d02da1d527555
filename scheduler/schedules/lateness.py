"""Measures how late runs are: from their due time until their work begins, which for an execution is its first node."""

import math
from collections.abc import Sequence

import structlog

from scheduler.admission.tickets import ADMITTED
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.loops import Loop
from scheduler.schedules import metrics
from scheduler.writes import Event

DUE = "due"  # a fact of the first event of a task that a run has started in its turn

_LATE_SECONDS = 2.0
_WARNING_PAUSE_SECONDS = 60
_WATCH_SECONDS = 5.0

_logger = structlog.get_logger()


class Lateness:
    def __init__(self, database: Database, clock: DatabaseClock) -> None:
        self._database = database
        self._clock = clock
        self._warned_at = -math.inf
        self.loop = Loop("lateness watch", self.watch)

    def note_start(self, schedule_id: str | None, due: float) -> None:
        seconds = max(0, self._clock.now() - due)
        metrics.dispatch_lag.observe(seconds)
        self._warn(schedule_id, seconds)

    def note_first_claim(self, history: Sequence[Event]) -> None:
        """The time at a gate does not count, since the workflow's own limits asked for it."""
        first = history[0]
        if DUE in first.facts:
            admitted_at = next((event.at for event in reversed(history) if event.type == ADMITTED), first.at)
            self.note_start(first.schedule_id, first.facts[DUE] + (admitted_at - first.at).total_seconds())

    async def watch(self) -> float:
        """Work that never begins must not go unnoticed."""
        if oldest := await self._database.fetchrow("schedules.longest_unstarted"):
            self._warn(oldest["schedule_id"], oldest["seconds"])
        return _WATCH_SECONDS

    def _warn(self, schedule_id: str | None, seconds: float) -> None:
        if seconds > _LATE_SECONDS and self._clock.now() - self._warned_at > _WARNING_PAUSE_SECONDS:
            self._warned_at = self._clock.now()
            _logger.warning("runs are starting late", schedule=schedule_id, seconds=round(seconds, 1))
