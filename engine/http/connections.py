"""Room for one open connection, of any protocol, which a task takes from the budget of connections."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from engine.http.answers import AnswerRoom, answer_room
from engine.http.lookups import connection_holder
from engine.model.budget import Budget

# Is handed what takes from the budget, and what takes only if there is room. It may give up by cancelling the first.
Wait: TypeAlias = Callable[[Callable[[], Awaitable[None]], Callable[[], bool]], Awaitable[None]]


class Connections:
    def __init__(self, budget: Budget, answers: Budget) -> None:
        self.budget = budget
        self.answers = answers
        self.tasks: set[asyncio.Task[object] | None] = set()  # those that have room


class ConnectionRoom:
    """An asynchronous context manager. A task that has room already keeps that."""

    def __init__(self, connections: Connections, holder: str, wait: Wait) -> None:
        self._connections = connections
        self._holder = holder
        self._wait = wait
        self._room: AnswerRoom | None = None

    async def __aenter__(self) -> None:
        connections, holder, self._task = self._connections, self._holder, asyncio.current_task()
        if self._task not in connections.tasks:
            budget = connections.budget
            await self._wait(functools.partial(budget.take, holder), functools.partial(budget.try_take, holder))
            connections.tasks.add(self._task)
            self._room = AnswerRoom(connections.answers, holder)
            self._holder_token, self._room_token = connection_holder.set(holder), answer_room.set(self._room)

    async def __aexit__(self, *_: object) -> None:
        if self._room:
            connection_holder.reset(self._holder_token)
            answer_room.reset(self._room_token)
            self._room.release()
            self._connections.tasks.remove(self._task)
            self._connections.budget.release(self._holder)
