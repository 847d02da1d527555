"""What remote code has asked this process to do for it, such as a request. Several are under way at once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Self, TypeAlias

from engine import protocol
from engine.context.workers import Channel
from engine.history.events import Outcome
from engine.model.errors import FatalError, HandedOver, NodeError, Suspended
from engine.model.values import Json

# From a kind and a request to the result. A NodeError is the code's to handle, and anything else ends the run.
Answer: TypeAlias = Callable[[str, Json], Awaitable[Json]]
# For an answer, to tell the code of its progress. Unlike its outcome, that is not committed first.
send_part = ContextVar[Callable[[Json], None] | None]("send_part", default=None)

# Until it withdraws this, the code is making a call whose result only it can report. So no other ask may stop it.
_HOLD = "hold"
_WITHDRAWN: Outcome = {"error": {"message": "it was withdrawn"}}


async def refuse(kind: str, request: Json) -> Json:
    raise NodeError(f'"{kind}" cannot be asked for here')


class Asks:
    """An asynchronous context manager. Leaving it lets those under way end, so that no result of a call is lost."""

    def __init__(self, answer: Answer, channel: Channel, on_change: Callable[[], None]) -> None:
        self._channel = channel
        self._listening: dict[str, asyncio.Task[Outcome]] = {}  # to streams that may never end
        self._holds: set[str] = set()
        self._answer = answer
        self._on_change = on_change
        self._running: set[asyncio.Task[Outcome]] = set()
        self._ended: list[asyncio.Task[Outcome]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            for key in list(self._listening):
                self.withdraw(key)
            if self._running and kind is not asyncio.CancelledError:
                await asyncio.wait(self._running)
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, *self._ended, return_exceptions=True)

    def add(self, ask: protocol.Ask) -> None:
        self._running.add(task := asyncio.create_task(self._outcome(ask), name=ask.key))
        task.add_done_callback(self._note_end)
        if ask.kind in ("listen", _HOLD):
            self._listening[ask.key] = task
        if ask.kind == _HOLD:
            self._holds.add(ask.key)

    def withdraw(self, key: str) -> None:
        """Anything else goes on, since it may have had its effect."""
        self._holds.discard(key)
        if task := self._listening.pop(key, None):
            task.cancel()

    def end_some(self) -> list[tuple[str, Outcome]]:
        held = list(filter(_leaves_memory, self._ended)) if self._holds else []
        ended = (task for task in self._ended if task not in held)
        outcomes = [(task.get_name(), _WITHDRAWN if task.cancelled() else task.result()) for task in ended]
        self._ended = held
        return outcomes

    async def _outcome(self, ask: protocol.Ask) -> Outcome:
        if ask.kind == _HOLD:
            await asyncio.Future()
        send_part.set(lambda part: self._channel.send({"type": "part", "key": ask.key, "part": part}))
        try:
            return {"result": await self._answer(ask.kind, ask.request)}
        except FatalError:
            raise
        except NodeError as error:
            return {"error": {"message": str(error)}}

    def _note_end(self, task: asyncio.Task[Outcome]) -> None:
        self._running.remove(task)
        self._ended.append(task)
        self._on_change()


def _leaves_memory(task: asyncio.Task[Outcome]) -> bool:
    return not task.cancelled() and isinstance(task.exception(), Suspended | HandedOver)
