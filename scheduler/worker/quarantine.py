"""Runs tasks that have crashed one at a time, so that one which kills its instance gets no other task blamed."""

import math
import time

from scheduler.worker.lease import Lease
from scheduler.writes import Event

DRAIN_SECONDS = 5.0  # how long a suspect's last try waits for the other tasks to end
ISOLATION_SECONDS = 30.0  # how long, at most, no other task starts beside that try
HANDOVER_SECONDS = 10.0  # how long a suspect that crashes in spite of progress runs before it is asked to hand over


class Quarantine:
    """Holds one suspect at a time, until it has shown that it does no harm."""

    def __init__(self) -> None:
        self._suspect: Lease | None = None
        self._crashes_despite_progress = False
        self._added_at = 0.0
        self._isolated_until = -math.inf
        self._draining_since: float | None = None

    @property
    def blocks_other_tasks(self) -> bool:
        is_isolated = self._suspect is not None and time.monotonic() < self._isolated_until
        return is_isolated or self._draining_since is not None

    def has_room(self) -> bool:
        """Lets the suspect out if it has made progress, and says whether another may come in.

        One that has been crashing in spite of progress stays until it has ended its claim without a crash.
        """
        if self._suspect and self._suspect.progressed:
            if not self._crashes_despite_progress:
                self._suspect = None
            elif time.monotonic() - self._added_at >= HANDOVER_SECONDS and not self._suspect.stopping.is_set:
                self._suspect.stopping.set()
        return self._suspect is None

    def drain(self, *, busy: bool) -> bool:
        """Blocks new tasks, and says whether the wait for those that are running is over."""
        if self._draining_since is None:
            self._draining_since = time.monotonic()
        return not busy or time.monotonic() - self._draining_since >= DRAIN_SECONDS

    def stop_draining(self) -> None:
        self._draining_since = None

    def add(self, lease: Lease, history: list[Event], *, alone: bool) -> None:
        crash = next(event for event in reversed(history) if event.task_state == "suspect")
        self._suspect, self._added_at = lease, time.monotonic()
        self._crashes_despite_progress = "in_a_row" in crash.facts
        self._isolated_until = self._added_at + ISOLATION_SECONDS if alone else -math.inf

    def discard(self, lease: Lease) -> bool:
        """Returns whether it was the suspect."""
        if self._suspect is not lease:
            return False
        self._suspect = None
        return True
