"""The loop that every background job runs in."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

import structlog

from scheduler import metrics
from scheduler.errors import StoreUnavailable, Unavailable

_UNEXPLAINED_AFTER = 8

_logger = structlog.get_logger()


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Doubles with each failure. The jitter keeps instances from retrying in step."""
    return min(longest, first * 2.0 ** min(failures - 1, 32)) * random.uniform(0.8, 1)


class Loop:
    """Repeats a bounded pass, which returns the seconds until it wants to run again. No error ends the loop."""

    def __init__(self, name: str, one_pass: Callable[[], Awaitable[float]]) -> None:
        self._name = name
        self._one_pass = one_pass
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self, in_outage: Callable[[], bool] = lambda: False) -> NoReturn:
        """An outage is reported once for the instance, and not by each loop that meets it."""
        failures = unexplained = 0
        while True:
            self._woken.clear()
            try:
                pause = await self._one_pass()
            except Exception as error:
                failures += 1
                unexplained = 0 if isinstance(error, Unavailable) and in_outage() else unexplained + 1
                self._report(error, unexplained)
                await asyncio.sleep(backoff(failures, first=0.1, longest=1))
                continue
            failures = unexplained = 0
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._woken.wait()

    def _report(self, error: Exception, failures: int) -> None:
        if not isinstance(error, Unavailable):
            metrics.pass_failures.inc()
        if failures.bit_count() != 1:  # ever fewer lines while it lasts
            return
        if not isinstance(error, Unavailable):
            _logger.exception("a background pass failed", loop=self._name, failures=failures)
        elif failures >= _UNEXPLAINED_AFTER and not isinstance(error, StoreUnavailable):  # a store reports its own
            _logger.warning("a background pass gets no answer", loop=self._name, failures=failures, reason=str(error))
