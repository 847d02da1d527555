"""Triggers that keep a connection open and start an execution for each message."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Generic, NamedTuple, Protocol, TypeVar

from engine.context.node_type import Declared, Trigger
from engine.context.triggers.context import TriggerContext
from engine.model.errors import NodeError
from engine.model.values import Item, Json

MAX_WAITING_MESSAGES = 50_000
MAX_WAITING_BYTES = 64 * 2**20

_Message = TypeVar("_Message")


class Publication(NamedTuple):
    """A message that its broker may send again: the last on a topic, or one with an id, which then is its topic."""

    subscriber: str
    topic: str
    payload: bytes
    retained: bool  # it may be such a repeat, so it starts nothing if it has been seen before


class Emit(Protocol):
    async def __call__(
        self, items: list[Item], message: Publication | None = None, *, cursor: dict[str, Json] | None = None
    ) -> None:
        """Returns once the execution is committed. Only then may the message be acknowledged.

        A `cursor` is stored in the same commit, for the next connection. With no items, it is all that is stored.
        """


class Subscription(Protocol):
    async def relay(self, emit: Emit) -> None:
        """Emits each message in turn until `close`. Raises NodeError when the connection is lost."""

    def close(self) -> None:
        """Takes no more messages. Those that have arrived are still emitted."""


class ListeningTrigger(Trigger[Declared], ABC):
    @abstractmethod
    def trigger(self, context: TriggerContext) -> AbstractAsyncContextManager[Subscription]:
        """Connects and subscribes, or raises NodeError. The host tries again."""


class Inbox(Generic[_Message]):
    """Messages that have arrived and wait for their commit."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[tuple[_Message, int] | None] = asyncio.Queue()
        self._bytes = 0
        self._closed = False
        self._problem: str | None = None

    def put(self, message: _Message, size: int) -> None:
        if self._queue.qsize() >= MAX_WAITING_MESSAGES or self._bytes >= MAX_WAITING_BYTES:
            self.close("messages arrive faster than they can be stored")
        if not self._closed:
            self._bytes += size
            self._queue.put_nowait((message, size))

    def close(self, problem: str | None = None) -> None:
        """The reader gets what is waiting, and then the problem, if any, as a NodeError."""
        if not self._closed:
            self._closed, self._problem = True, problem
            self._queue.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[_Message]:
        while waiting := await self._queue.get():
            message, size = waiting
            self._bytes -= size
            yield message
        if self._problem:
            raise NodeError(self._problem)
