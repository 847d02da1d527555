"""Runs a node's calls side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from engine.model.errors import FatalError, Halt


async def run_each(indexes: Sequence[int], job: Callable[[int], Awaitable[None]], width: int) -> None:
    """Starts the jobs in order, `width` at a time.

    When one raises, no more are started, but those under way finish so that their results are recorded. Only
    cancelling interrupts them.
    """
    if len(indexes) == 1:
        return await job(indexes[0])
    remaining = iter(indexes)
    raised: list[Exception] = []

    async def work() -> None:
        while not raised and (index := next(remaining, None)) is not None:
            try:
                await job(index)
            except Exception as error:
                raised.append(error)

    async with asyncio.TaskGroup() as workers:
        for _ in range(min(width, len(indexes))):
            workers.create_task(work())
    if raised:
        # A fatal error may be known only here, and so must not be lost to a halt.
        raise min(raised, key=lambda error: (not isinstance(error, FatalError), not isinstance(error, Halt)))
    return None
