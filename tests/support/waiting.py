"""Waiting for a condition, never for a length of time."""

import asyncio
import time

DEADLINE_SECONDS = 60


def eventually(look, seconds=DEADLINE_SECONDS):
    """The first truthy value that `look` gives."""
    began = time.monotonic()
    while not (found := look()):
        assert time.monotonic() - began < seconds, "the condition never held"
        time.sleep(_pause_since(began))
    return found


async def soon(look):
    """`eventually`, for a coroutine function."""
    began = time.monotonic()
    async with asyncio.timeout(DEADLINE_SECONDS):
        while not (found := await look()):  # noqa: ASYNC110 (it watches another process)
            await asyncio.sleep(_pause_since(began))
    return found


def _pause_since(began):
    """Ever longer, since each look takes processor time from the other tests."""
    return min(0.1, 0.01 + (time.monotonic() - began) / 10)
