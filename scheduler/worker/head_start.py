"""Lets a task's work begin before the task is in the log, so that work which never pauses needs only one commit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from scheduler.writes import DONE, Entry, Write


class HeadStart:
    """The work must do nothing that can be seen from outside until its first append has returned."""

    def __init__(self) -> None:
        self._last_entries: Sequence[Entry] = ()
        self._is_sent = False
        self._is_created = asyncio.Event()

    async def create(self, write: Write, commit: Callable[[Write], Awaitable[object]]) -> None:
        """Commits the write that creates the task, once the work has had one turn of the event loop."""
        await asyncio.sleep(0)
        self._is_sent = True
        if self._last_entries:
            write.entries, write.move = [*write.entries, *self._last_entries], DONE
        await commit(write)
        self._is_created.set()

    async def end(self, last_entries: Sequence[Entry] = ()) -> bool:
        """Returns once the task is in the log. True if that commit held `last_entries` too, and so finished it."""
        if joins := bool(last_entries) and not self._is_sent:
            self._last_entries = last_entries
        await self._is_created.wait()
        return joins
