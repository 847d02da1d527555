"""Lets a task's work begin before the task is in the log, so that its first append needs no commit of its own.

If the task's creation is refused, the work is dropped.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from typing import TypeAlias

from scheduler.errors import Stale, Unavailable
from scheduler.writes import DONE, Entry, Move, Write

Commit: TypeAlias = Callable[[Write], Awaitable[object]]

LONGEST_SECONDS = 0.05


class HeadStart:
    """Holds back the write that creates the task, until the work appends, calls out or has had its time."""

    def __init__(self, write: Write, commit: Commit) -> None:
        self.created: asyncio.Future[None] = asyncio.Future()  # with the error of the commit, if it failed
        self._is_sent = False
        self._write = write
        self._commit = commit

    @property
    def _is_held_back(self) -> bool:
        return not (self._is_sent or self.created.cancelled())

    def takes(self, entries: Sequence[Entry], move: Move | None) -> bool:
        """Whether they can join the creating write. onceward.append lets a new task end at once, but not wait."""
        return bool(entries) and self._is_held_back and (move is None or move is DONE)

    async def create_with(self, entries: Sequence[Entry], move: Move | None) -> None:
        """Commits the creating write with entries that it `takes`. Raises `Stale` if the task is not created."""
        self._write.entries, self._write.move = [*self._write.entries, *entries], move or self._write.move
        self._is_sent = True
        await self._create()
        self._check_created()

    async def end(self) -> None:
        """Returns once the task is in the log, or raises `Stale`."""
        self.create_alone()
        await asyncio.wait([self.created])
        self._check_created()

    def create_alone(self) -> None:
        """In a task of its own, since the branch of the work that asks for it may be cancelled."""
        if self._is_held_back:
            self._is_sent = True
            self._creating = asyncio.create_task(self._create())

    async def _create(self) -> None:
        failure: Exception | None = Unavailable("the commit was cut off")
        try:
            await self._commit(self._write)
            failure = None
        except Exception as error:
            failure = error
        finally:
            self._settle(failure)

    def _settle(self, failure: Exception | None) -> None:
        if self.created.cancelled():
            return
        if failure:
            self.created.set_exception(failure)
        else:
            self.created.set_result(None)

    def _check_created(self) -> None:
        if self.created.cancelled() or self.created.exception():
            raise Stale


class TimeLimit:
    """Ends the head starts that have had their time. They share a timer, since one each would slow short tasks."""

    def __init__(self) -> None:
        self._deadlines: dict[HeadStart, float] = {}  # the earliest first
        self._is_armed = False

    def add(self, head_start: HeadStart) -> None:
        self._deadlines[head_start] = time.monotonic() + LONGEST_SECONDS
        if not self._is_armed:
            self._end_overdue()

    def remove(self, head_start: HeadStart) -> None:
        del self._deadlines[head_start]

    def _end_overdue(self) -> None:
        self._is_armed, now = False, time.monotonic()
        for head_start, deadline in self._deadlines.items():
            if deadline > now:
                # In a context of its own, or one call's would pass to the commits of others.
                asyncio.get_running_loop().call_later(deadline - now, self._end_overdue, context=Context())
                self._is_armed = True
                return
            head_start.create_alone()
