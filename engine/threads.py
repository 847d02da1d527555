"""Keeps long work off the event loop, which all workflows, callers and timers share.

Python switches threads only between its own instructions, so even in a thread, work must not stay long in one call
of C code. That is why `engine.model.values` reads and writes large JSON in pieces.
"""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from engine.model.budget import UNLIMITED, Budget
from engine.model.values import Json, is_large

_INLINE_SECONDS = 0.005
_TURN_SECONDS = 0.1
_TURNS_AT_ONCE = 8

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


class Threads:
    """A workflow computes in one at a time: more would only take turns, and each would take its memory."""

    def __init__(self, budget: Budget = UNLIMITED) -> None:
        self._budget = budget
        self._queues = WeakValueDictionary[str, asyncio.Lock]()
        self._turns = WeakValueDictionary[str, asyncio.Semaphore]()

    def use_for(self, workflow_id: str | None) -> None:
        """From now on, what this task computes counts against that workflow."""
        _current.set((self, workflow_id or ""))

    async def take_turn(self, workflow_id: str | None) -> None:
        """On the event loop itself. Hundreds of a workflow's executions may wake together, and a few go on at once."""
        async with self._turns.setdefault(workflow_id or "", asyncio.Semaphore(_TURNS_AT_ONCE)):
            await asyncio.sleep(0)

    async def run(self, holder: str, work: Callable[[], _T]) -> _T:
        """A thread cannot be interrupted, so it keeps its place until it ends, even if its caller is cancelled."""
        queue = self._queues.setdefault(holder, asyncio.Lock())
        await queue.acquire()
        try:
            await self._budget.take(holder)
        except asyncio.CancelledError:
            queue.release()
            raise

        def release(ended: asyncio.Future[_T]) -> None:
            ended.exception()  # its caller may have left, and asyncio would log it
            self._budget.release(holder)
            queue.release()

        outcome = in_own_thread(work)
        outcome.add_done_callback(release)
        return await asyncio.shield(outcome)


_current = contextvars.ContextVar("threads", default=(Threads(), ""))


async def compute(work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    """In a thread. It must change nothing that other tasks use."""
    threads, holder = _current.get()
    context = contextvars.copy_context()
    return await threads.run(holder, lambda: context.run(work, *arguments))


async def compute_on(data: Json, work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    """For work that grows with `data`: in a thread if that is large, and otherwise at once."""
    return await compute(work, *arguments) if is_large(data) else work(*arguments)


async def collect(lazy: Iterable[_T], data: Json = None) -> list[_T]:
    """`list(lazy)`. If that takes long, or works on large `data`, it goes on in a thread, and in turns with others."""
    values = iter(lazy)
    found: list[_T] = []
    is_done = (data is None or not is_large(data)) and _take(values, found, _INLINE_SECONDS)
    while not is_done:
        is_done = await compute(_take, values, found, _TURN_SECONDS)
    return found


def _take(values: Iterator[_T], found: list[_T], seconds: float) -> bool:
    deadline = time.perf_counter() + seconds
    for value in values:
        found.append(value)
        if time.perf_counter() > deadline:
            return False
    return True


def in_own_thread(blocking: Callable[[], _T]) -> asyncio.Future[_T]:
    """It takes no place in a pool that others wait for, and does not delay the process's exit."""
    outcome = Future[_T]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(blocking())
        except Exception as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError as error:
        outcome.set_exception(OSError(str(error)))
    return asyncio.wrap_future(outcome)
