"""Applies events at once, and commits them when something outside is about to depend on them."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

from engine.context.observers import Observers
from engine.context.runtime import Journal
from engine.history.events import Event, ResponseSent, ResponseStreamed
from engine.history.state import Execution
from engine.model.errors import Contended, JournalFailed

Append: TypeAlias = Callable[[Sequence[Event]], Awaitable[Sequence[Event]]]  # as `Journal.append`
_T = TypeVar("_T")


class Recorder:
    def __init__(
        self, execution: Execution, journal: Journal, observers: Observers, on_signal: Callable[[], None]
    ) -> None:
        self._execution = execution
        self._journal = journal
        self._observers = observers
        self.on_signal: Callable[[], None] | None = on_signal
        self._buffer: list[Event] = []
        self._signals_expected = False
        self._signals_received = 0
        self._closing = False
        self._held = False
        self._flusher: asyncio.Task[Any] | None = None
        self._flush_is_ahead = False  # the flusher has yet to take its first step

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    def record(self, event: Event) -> None:
        self._execution.apply(event)
        self._buffer.append(event)

    async def commit(self) -> None:
        # Shielded, so that interrupting a node never leaves it unknown which events were stored.
        await asyncio.shield(self.commit_soon())

    def commit_soon(self) -> asyncio.Task[Any]:
        """Commits when the execution next pauses, together with whatever it records until then."""
        if self._flusher is None or self._flusher.done():
            self._flush_is_ahead = True
            return self._start(self._flush())
        return self._flusher

    @contextmanager
    def held(self) -> Iterator[None]:
        """Begins no commit meanwhile, so that what is in the buffer goes together with what is recorded just after."""
        self._held = True
        try:
            yield
        finally:
            self._held = False
            self.commit_soon()

    async def propose(self, event: Event, append: Append | None = None) -> bool:
        """For an event that holds only if nothing has changed: it is applied after its commit, and not before.

        False if a signal got there first, or if `append` lost a race for what it commits beside the events.
        """
        while self._flusher and not self._flusher.done():
            await asyncio.shield(self._flusher)
        return await asyncio.shield(self._start(self._propose(event, append or self._journal.append)))

    def look_for_signals(self) -> None:
        self._signals_expected = True
        if not self._closing:
            self.commit_soon()

    async def close(self, last_events: Sequence[Event]) -> bool:
        """Commits the buffer and the events that end or suspend the execution, unless a signal got there first."""
        self._closing = True
        signals_before = self._signals_received
        if self._flusher is not None and not self._flush_is_ahead:
            await self._flusher
        if self._signals_received == signals_before and await self._append(self._journal.append, last_events):
            return True
        self._closing = False
        if self._signals_expected:
            self.commit_soon()
        return False

    def _start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        self._flusher = task = asyncio.create_task(work)
        # A failure keeps the buffer, so the next commit that someone awaits meets it again.
        task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return task

    async def _propose(self, event: Event, append: Append) -> bool:
        accepted = await self._append(append, [event])
        await self._flush()
        return accepted

    async def _flush(self) -> None:
        self._flush_is_ahead = False
        while (self._buffer or self._signals_expected) and not (self._closing or self._held):
            await self._append(self._journal.append)

    async def _append(self, append: Append, unapplied: Sequence[Event] = ()) -> bool:
        self._signals_expected = False
        batch = [*self._buffer, *unapplied]
        try:
            signals = await append(batch)
        except Contended:
            return False
        except Exception as error:
            raise JournalFailed from error
        if signals:
            for signal in signals:
                self._execution.apply(signal)
            self._signals_received += len(signals)
            if self.on_signal:
                self.on_signal()
            return False
        del self._buffer[: len(batch) - len(unapplied)]
        for event in unapplied:
            self._execution.apply(event)
        for event in batch:
            if isinstance(event, ResponseSent):
                self._observers.send_response(self._execution, event)
            elif isinstance(event, ResponseStreamed):
                self._observers.send_chunk(self._execution)
        return True
