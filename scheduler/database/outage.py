"""Tells the operator of a database outage: when it begins, ever more rarely while it lasts, and when it ends."""

import time
from collections.abc import Awaitable, Callable

import structlog

from scheduler.errors import Unavailable

_FIRST_REMINDER_SECONDS = 30.0

_logger = structlog.get_logger()


class Outage:
    def __init__(self, probe: Callable[[], Awaitable[float]], now: Callable[[], float] = time.monotonic) -> None:
        """`probe` is a loop's pass that queries the database regularly."""
        self._probe = probe
        self._now = now
        self._since: float | None = None
        self._reminder_after = _FIRST_REMINDER_SECONDS

    def is_on(self) -> bool:
        return self._since is not None

    async def watch(self) -> float:
        asked_at = self._now()
        try:
            pause = await self._probe()
        except Unavailable as error:
            if self._since is None:
                self._since, self._reminder_after = asked_at, _FIRST_REMINDER_SECONDS
                _logger.warning("the database is unavailable", reason=str(error))
            elif (seconds := self._now() - self._since) >= self._reminder_after:
                self._reminder_after = 2 * seconds
                _logger.warning("the database is still unavailable", seconds=round(seconds), reason=str(error))
            raise
        if self._since is not None:
            _logger.warning("the database is back", seconds=round(self._now() - self._since, 1))
            self._since = None
        return pause
