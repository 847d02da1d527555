"""Keeps tasks that have crashed apart, so that one which kills its instance takes no other to the dead letters."""

import math
import time

from scheduler.worker.lease import Lease
from scheduler.writes import Event

CLEARING_SECONDS = 5.0  # for other tasks to end before a suspect's last try
SOLITUDE_SECONDS = 30.0  # the longest that they are kept out of it
PROBATION_SECONDS = 10.0


class Dock:
    """Holds one suspect at a time, until it has shown that it does no harm."""

    def __init__(self) -> None:
        self._suspect: Lease | None = None
        self._relapses = False
        self._seated_at = 0.0
        self._alone_until = -math.inf
        self._clearing_since: float | None = None

    @property
    def keeps_others_out(self) -> bool:
        return self._clearing_since is not None or (self._suspect is not None and time.monotonic() < self._alone_until)

    def review(self) -> bool:
        """Whether there is room for another suspect.

        A result clears one, unless it has been crashing in spite of results. That one must end its claim in good order.
        """
        if self._suspect and self._suspect.progressed:
            if not self._relapses:
                self._suspect = None
            elif time.monotonic() - self._seated_at >= PROBATION_SECONDS and not self._suspect.stopping.given:
                self._suspect.stopping.give()
        return self._suspect is None

    def clear_the_room(self, *, occupied: bool) -> bool:
        """Keeps new tasks out, and says whether the wait for those that are running is over."""
        if self._clearing_since is None:
            self._clearing_since = time.monotonic()
        return not occupied or time.monotonic() - self._clearing_since >= CLEARING_SECONDS

    def stop_clearing(self) -> None:
        self._clearing_since = None

    def seat(self, lease: Lease, history: list[Event], *, alone: bool) -> None:
        crash = next(event for event in reversed(history) if event.task_state == "suspect")
        self._suspect, self._relapses, self._seated_at = lease, "in_a_row" in crash.facts, time.monotonic()
        self._alone_until = self._seated_at + SOLITUDE_SECONDS if alone else -math.inf

    def vacate(self, lease: Lease) -> bool:
        """Whether it was the suspect."""
        if self._suspect is not lease:
            return False
        self._suspect = None
        return True
