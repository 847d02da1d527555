"""Lets a task's work begin before the task is in the log, so that its first append needs no commit of its own."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from scheduler.errors import Stale
from scheduler.writes import Entry, Move, Write

LONGEST_SECONDS = 0.05


class HeadStart:
    """Nothing outside can see the work meanwhile, because `confirm_ownership` ends it, and so does every append."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._settled = asyncio.Event()
        self._is_created = False

    async def create(self, commit: Callable[[Write], Awaitable[object]]) -> None:
        """Commits the write that creates the task, once the work needs that or has had its time."""
        timer = self._ended.get_loop().call_later(LONGEST_SECONDS, self._end_now)
        try:
            await self._ended
            await commit(self._write)
            self._is_created = True
        finally:
            timer.cancel()
            self._settled.set()

    async def end(self, entries: Sequence[Entry] = (), move: Move | None = None) -> bool:
        """Returns once the task is in the log. True if that commit held `entries` and their `move` too."""
        if joins := bool(entries) and not self._ended.done():
            self._write.entries, self._write.move = [*self._write.entries, *entries], move or self._write.move
        self._end_now()
        await self._settled.wait()
        if not self._is_created:
            raise Stale
        return joins

    def _end_now(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)
