"""What a task takes from the budgets for one open connection, of any protocol: its place, and memory for its answer."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeAlias

from engine.http.timeouts import timeouts_paused
from engine.model.budget import Budget

SMALL_ANSWER_BYTES = 256 * 2**10  # needs no room

_ASSUMED_BYTES = 4 * 2**20  # of a large answer that does not state its length

# Is handed what takes from the budget, and what takes only if there is room. It may give up by cancelling the first.
Wait: TypeAlias = Callable[[Callable[[], Awaitable[None]], Callable[[], bool]], Awaitable[None]]


class ConnectionRoom:
    """An asynchronous context manager. A task that has room already keeps that."""

    def __init__(self, connections: Budget, answers: Budget, holder: str, wait: Wait) -> None:
        self.holder = holder
        self._connections = connections
        self._answers = answers
        self._wait = wait
        self._task: asyncio.Task[object] | None = None
        self._answer_bytes = 0

    async def __aenter__(self) -> None:
        task, outer = asyncio.current_task(), current_room.get()
        if outer is None or outer._task is not task:
            budget, holder = self._connections, self.holder
            await self._wait(functools.partial(budget.take, holder), functools.partial(budget.try_take, holder))
            del self._wait  # it refers to an execution, whose tasks refer to this through their context
            self._task, self._token = task, current_room.set(self)

    async def __aexit__(self, *_: object) -> None:
        if self._task:
            self._task = None
            current_room.reset(self._token)
            if self._answer_bytes:
                self._answers.release(self.holder, self._answer_bytes)
            self._connections.release(self.holder)

    async def hold_answer(self, size: int, expected: int) -> None:
        """It waits only once. If it then outgrows its room it goes on, so no two answers wait for each other."""
        if not self._answer_bytes:
            with timeouts_paused():
                await self._answers.take(self.holder, wanted := expected or _ASSUMED_BYTES)
            self._answer_bytes = wanted
        if self._answer_bytes < size:
            self._answers.charge(self.holder, size - self._answer_bytes)
            self._answer_bytes = size


current_room = ContextVar[ConnectionRoom | None]("current_room", default=None)  # of the call that this task is making
