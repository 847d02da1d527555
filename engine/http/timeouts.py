"""A call's time limit, which stands still while the call waits for this instance rather than for a server."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

_running = ContextVar[tuple[asyncio.Timeout, ...]]("running_timeouts", default=())


@asynccontextmanager
async def call_timeout(seconds: float) -> AsyncIterator[None]:
    async with asyncio.timeout(seconds) as timeout:
        token = _running.set((*_running.get(), timeout))
        try:
            yield
        finally:
            _running.reset(token)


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
