"""Lets a child have only the processor time that the server and the database leave."""

import contextlib
import os
from pathlib import Path

import psutil

_NICENESS = 10
# So that a time limit is reached on a machine that is always busy, too.
LEAST_COUNTED_FRACTION = 0.2


class Delays:
    """A child's time limits do not count what a busy machine has kept it waiting."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._cpu_seconds: float | None = None

    def delay_in(self, seconds: float) -> float:
        """How much of the `seconds` since the last call the child has spent waiting for a core."""
        try:
            child = psutil.Process(self._pid)
            before, self._cpu_seconds = self._cpu_seconds, sum(child.cpu_times()[:2])
            if before is None or child.status() != psutil.STATUS_RUNNING:
                return 0
        except psutil.NoSuchProcess:
            return 0
        return max(0, seconds - max(self._cpu_seconds - before, seconds * LEAST_COUNTED_FRACTION))


class LowPriority(Delays):
    """For a child that leads its own session."""

    _is_lowered = False

    def delay_in(self, seconds: float) -> float:
        with contextlib.suppress(OSError):
            self._lower()
        return super().delay_in(seconds)

    def _lower(self) -> None:
        """Linux may share the cores among sessions first. It takes only ten changes to those a second."""
        if not self._is_lowered:
            niceness = max(_NICENESS, os.getpriority(os.PRIO_PGRP, self._pid))
            os.setpriority(os.PRIO_PGRP, self._pid, niceness)
            with contextlib.suppress(FileNotFoundError, PermissionError):
                Path(f"/proc/{self._pid}/autogroup").write_text(str(niceness))
            self._is_lowered = True
