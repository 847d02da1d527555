"""Lets a task's work begin before the task is in the log, so that quick work needs one commit instead of two."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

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
        timer = asyncio.get_running_loop().call_later(_SECONDS, self._is_over.set)
        await self._is_over.wait()
        timer.cancel()
        self._is_sent = True
        if self._last_entries:
            write = replace(write, entries=[*write.entries, *self._last_entries], move=DONE)
        await commit(write)
        self._is_created.set()

    async def end(self, last_entries: Sequence[Entry] = ()) -> bool:
        """Returns once the task is in the log. True if that commit held `last_entries` too, and so finished it."""
        if is_in_time := not self._is_sent:
            self._last_entries = last_entries
            self._is_over.set()
        await self._is_created.wait()
        return is_in_time and bool(last_entries)
