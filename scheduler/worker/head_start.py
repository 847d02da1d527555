"""Lets a task's work begin before the task is in the log, so that quick work needs one commit instead of two."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from scheduler.writes import DONE, Entry, Write

_SECONDS = 0.01  # until the task is in the log, nobody can list it, cancel it or take it over


class HeadStart:
    """The work must do nothing that can be seen from outside until its first append has returned."""

    def __init__(self) -> None:
        self._is_over = asyncio.Event()
        self._is_created = asyncio.Event()
        self._is_sent = False
        self._last_entries: Sequence[Entry] = ()

    async def create(self, write: Write, commit: Callable[[Write], Awaitable[object]]) -> None:
        """Commits the write that creates the task, once the work wants to append or has had its time."""
        await asyncio.sleep(0)  # most work needs only this turn, and so no timer
        if not self._is_over.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS):
                    await self._is_over.wait()
        self._is_sent = True
        if self._last_entries:
            write.entries, write.move = [*write.entries, *self._last_entries], DONE
        await commit(write)
        self._is_created.set()

    async def end(self, last_entries: Sequence[Entry] = ()) -> bool:
        """Returns once the task is in the log. True if that commit held `last_entries` too, and so finished it."""
        if is_in_time := not self._is_sent:
            self._last_entries = last_entries
            self._is_over.set()
        await self._is_created.wait()
        return is_in_time and bool(last_entries)
