"""Waiting for a condition, never for a length of time."""

import asyncio
import time

DEADLINE_SECONDS = 60


def eventually(look, seconds=DEADLINE_SECONDS):
    """The first truthy value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return found


async def soon(look):
    """`eventually`, for a coroutine function."""
    async with asyncio.timeout(DEADLINE_SECONDS):
        while not (found := await look()):  # noqa: ASYNC110 (it watches another process)
            await asyncio.sleep(0.01)
    return found
