"""Lets a task's work begin before the task is in the log, so that its first append needs no commit of its own.

If the task's creation is refused, the work is dropped.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

from scheduler.errors import Stale, Unavailable
from scheduler.writes import DONE, Entry, Move, Write

Commit: TypeAlias = Callable[[Write], Awaitable[object]]

LONGEST_SECONDS = 0.05


class HeadStart:
    """Holds back the write that creates the task, until the work appends, calls out or has had its time."""

    def __init__(self, write: Write, commit: Commit) -> None:
        loop = asyncio.get_running_loop()
        self.created: asyncio.Future[None] = loop.create_future()  # with the error of the commit, if it failed
        self._is_sent = False
        self._write = write
        self._commit = commit
        self._timer = loop.call_later(LONGEST_SECONDS, self._create_alone)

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
        self._create_alone()
        await asyncio.wait([self.created])
        self._check_created()

    def _create_alone(self) -> None:
        """In a task of its own, since the branch of the work that asks for it may be cancelled."""
        if self._is_held_back:
            self._is_sent = True
            self._creating = asyncio.create_task(self._create())

    async def _create(self) -> None:
        self._timer.cancel()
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
