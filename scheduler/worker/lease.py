"""An instance's ownership of one task, and the appends that it makes as the owner."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from datetime import datetime
from itertools import takewhile

from scheduler.clock import Moment
from scheduler.database import retry_on_outage
from scheduler.errors import Behind, Stale
from scheduler.log import Log
from scheduler.worker.capacity import Allotment
from scheduler.worker.head_start import HeadStart
from scheduler.worker.reaper import RELEASED
from scheduler.writes import READY, Entry, Event, Move, Write

# The part of a lease that its owner relies on. A renewal leaves at least 0.85 (tasks.renew_if_owner).
TRUSTED_FRACTION = 0.75

_OWNERSHIP_POLL_SECONDS = 0.05

current_lease = ContextVar["Lease | None"]("current_lease", default=None)


async def confirm_ownership() -> None:
    """Await this before an outside call. It returns once the current task is in the log, and has no other owner."""
    if lease := current_lease.get():
        if lease.head_start:
            await lease.head_start.end()
        # If the task turns out to be gone, the worker cancels this wait.
        while time.monotonic() >= lease.trusted_until:  # noqa: ASYNC110 (rare, and so not worth an event for each lease)
            await asyncio.sleep(_OWNERSHIP_POLL_SECONDS)


class Flag:
    """Like asyncio.Event, but with a callback, which is also called if the flag was set before it was registered."""

    def __init__(self) -> None:
        self._listener: Callable[[], None] | None = None
        self.is_set = False

    def on_set(self, listener: Callable[[], None]) -> None:
        self._listener = listener
        if self.is_set:
            listener()

    def set(self) -> None:
        self.is_set = True
        if self._listener:
            self._listener()

    def close(self) -> None:
        """Drops the listener, which refers back to the lease, so that neither waits for the cycle collector."""
        self._listener = None


class Lease:
    """Every append names the claim's epoch, so an owner that has been replaced writes nothing: it gets `Stale`."""

    def __init__(self, log: Log, stream: str, epoch: int, seq: int, trusted_until: float, allotment: Allotment) -> None:
        self.stream = stream
        self.epoch = epoch
        self.seq = seq
        self.trusted_until = trusted_until  # by the monotonic clock
        self.allotment = allotment
        self.head_start: HeadStart | None = None  # until the task is in the log
        self.held = True
        self.ending = False  # an append that ends the claim is in flight
        self.progressed = False
        self.signalled = Flag()  # there may be a signal to read
        self.stopping = Flag()  # the instance is stopping, so the handler should return soon
        self._log = log

    async def append(
        self, entries: Sequence[Entry], move: Move | None = None, also: Sequence[Write] = (), on: Moment | None = None
    ) -> list[Event]:
        """Commits the entries and `also`, through any outage. A `move` ends the claim. One call at a time.

        If signals have arrived since the last call, commits nothing and returns them.
        """
        if (head_start := self.head_start) and (also or on or not head_start.takes(entries, move)):
            await head_start.end()
            head_start = None
        if entries:
            self.ending = move is not None
            try:
                if head_start:
                    await head_start.create_with(entries, move)
                else:
                    write = Write(self.stream, entries, move, needs_task=True, epoch=self.epoch, after_seq=self.seq)
                    await self._log.append(write, *also, holder=self.allotment.holder, on=on)
            except Behind:
                pass
            else:
                self.seq += len(entries)
                self.held = move is None
                if self.held:
                    self.allotment.grow(sum(len(entry.data) for entry in entries))
                self.progressed = self.progressed or any(entry.progress for entry in entries)
                return []
            finally:
                self.ending = False
        unseen = await retry_on_outage(lambda: self._log.read(self.stream, self.seq))
        # From a takeover on, the events are another owner's, and the next append is refused.
        signals = list(takewhile(lambda event: event.epoch == self.epoch and not event.is_bookkeeping, unseen))
        self.seq += len(signals)
        self.allotment.grow(sum(len(signal.data) for signal in signals))
        if entries and not signals:
            raise Stale
        return signals

    async def end_claim(self, entry: Entry, move: Move) -> None:
        """Ends the claim without reading signals, which the next owner finds in the history."""
        await self.until_created()
        write = Write(self.stream, [entry], move, needs_task=True, epoch=self.epoch)
        await self._log.append(write, holder=self.allotment.holder)
        self.held = False

    async def until_created(self) -> None:
        if self.head_start:
            await self.head_start.end()

    async def release_until(self, moment: datetime) -> None:
        """Leaves the task in the log until then, or until a signal comes."""
        if await self.append([RELEASED], Move("waiting", at=moment)):
            await self.end_claim(RELEASED, READY)

    @asynccontextmanager
    async def idle(self) -> AsyncIterator[None]:
        """Lends the task's slot to other work while it only waits. An exception leaves it without one, to wind up."""
        self.allotment.lend_slot()
        yield
        await self.allotment.take_slot()
