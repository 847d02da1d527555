"""A call's time limit, which stands still while the call waits for this instance rather than for a server."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_running = ContextVar[tuple[asyncio.Timeout, ...]]("running_timeouts", default=())


class CallTimeout:
    """An asynchronous context manager, like `asyncio.timeout`."""

    def __init__(self, seconds: float) -> None:
        self._timeout = asyncio.timeout(seconds)

    async def __aenter__(self) -> None:
        self._token = _running.set((*_running.get(), await self._timeout.__aenter__()))

    async def __aexit__(self, *raised: Any) -> None:
        _running.reset(self._token)
        await self._timeout.__aexit__(*raised)


@contextmanager
def timeouts_paused() -> Iterator[None]:
    loop = asyncio.get_running_loop()
    paused = [(each, when - loop.time()) for each in _running.get() if (when := each.when()) and not each.expired()]
    for timeout, _ in paused:
        timeout.reschedule(None)
    try:
        yield
    finally:
        for timeout, seconds_left in paused:
            timeout.reschedule(loop.time() + seconds_left)
