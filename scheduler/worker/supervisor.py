"""Runs a handler for each task that a worker has claimed, and sees to it that every claim ends."""

import asyncio
import functools
import json
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

import structlog
from msgspec.structs import replace

from scheduler.blobs import has_blobs
from scheduler.database import retry_on_outage
from scheduler.errors import Stale, Unavailable
from scheduler.log import Log
from scheduler.worker.capacity import TASK_BYTES, Allotment, Capacity, bytes_of
from scheduler.worker.claims import Claim
from scheduler.worker.head_start import Commit, HeadStart, TimeLimit
from scheduler.worker.lease import TRUSTED_FRACTION, Lease, current_lease
from scheduler.worker.reaper import RELEASED, DeadLetter, after_crash, count_crashes
from scheduler.worker.renewal import Renewal
from scheduler.writes import READY, Event, Write

# A handler that returns without having moved its task hands it to the next instance. The history is its own, to empty
# once it has been read.
Handler: TypeAlias = Callable[[Lease, list[Event]], Awaitable[None]]
Work: TypeAlias = Callable[[Lease], Awaitable[None]]

_RELEASE_RETRY_SECONDS = 2.0
_LOSS_REPORT_SECONDS = 60

_logger = structlog.get_logger()


class Supervisor:
    def __init__(
        self,
        log: Log,
        handler: Handler,
        capacity: Capacity,
        lease_seconds: float,
        dead_letter: DeadLetter,
        *,
        strict: bool,
    ) -> None:
        self.lease_seconds = lease_seconds
        self.accepting = True
        self.leases: dict[str, Lease] = {}  # by stream
        self.after_handler: list[Callable[[set[str]], None]] = []  # each gets the types of event that the handler got
        self.on_end: list[Callable[[Lease], None]] = []
        self._log = log
        self._handler = handler
        self._capacity = capacity
        self._dead_letter = dead_letter
        self._strict = strict
        self._running: dict[Lease, asyncio.Task[None]] = {}
        self._head_starts = TimeLimit()
        self._loss_reported_at = -math.inf

    def run_new(self, write: Write, allotment: Allotment, asked_at: float, work: Work) -> None:
        """For a task that `write` has created as claimed."""
        self._start(Lease(self._log, write.stream, 1, len(write.entries), self._trust(asked_at), allotment), work)

    async def run_ahead(self, write: Write, allotment: Allotment, work: Work, commit: Commit) -> None:
        """For a task that `write` is yet to create as claimed. If that fails, the work is cancelled."""
        lease = Lease(self._log, write.stream, 1, len(write.entries), self._trust(time.monotonic()), allotment)
        lease.head_start = head_start = HeadStart(write, commit)
        self._spawn(lease, work)
        self._head_starts.add(head_start)
        try:
            await head_start.created
        except BaseException:
            self._cancel(lease)
            raise
        finally:
            self._head_starts.remove(head_start)
        lease.head_start = None
        if lease in self._running:
            self.leases.setdefault(lease.stream, lease)  # only now, or a heartbeat would take it for lost

    def run_claims(self, claims: Sequence[Claim]) -> list[Lease]:
        leases = []
        for claim in claims:
            history, trusted_until = claim.history, self._trust(claim.asked_at)
            allotment = Allotment(self._capacity, claim.holder, bytes_of(history))
            leases.append(Lease(self._log, claim.stream, claim.epoch, history[-1].seq, trusted_until, allotment))
            self._start(leases[-1], functools.partial(self._resume, history))
        return leases

    def apply_renewal(self, renewal: Renewal) -> None:
        trusted_until = self._trust(renewal.asked_at)
        for lease, held in renewal.leases.items():
            if held is None:
                self._abandon(lease)
                continue
            if held.fresh:
                lease.trusted_until = max(lease.trusted_until, trusted_until)
            if held.seq > lease.seq:
                lease.signalled.set()

    async def stop(self, grace_seconds: float) -> None:
        """Asks each handler to return, and cuts off those that have not by the end of the grace period."""
        self.accepting = False
        for lease in self._running:
            lease.stopping.set()
            lease.allotment.stop_waiting()
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                while self._running:
                    await asyncio.wait(self._running.values())
        cut_off = dict(self._running)
        for lease in cut_off:
            self._cancel(lease)
        # What cannot be released now comes free when its lease ends.
        releases = (asyncio.wait_for(lease.end_claim(RELEASED, READY), _RELEASE_RETRY_SECONDS) for lease in cut_off)
        await asyncio.gather(*cut_off.values(), *releases, return_exceptions=True)

    def _trust(self, asked_at: float) -> float:
        return asked_at + TRUSTED_FRACTION * self.lease_seconds

    async def _resume(self, history: list[Event], lease: Lease) -> None:
        types = {event.type for event in history}
        if has_blobs(history):
            history[:] = await self._log.blobs.load_retrying(history, lease.idle)
            lease.allotment.resize(TASK_BYTES + sum(len(event.data) for event in history))
        await self._handler(lease, history)
        for listener in self.after_handler:
            listener(types)

    def _start(self, lease: Lease, work: Work) -> None:
        if earlier := self.leases.get(lease.stream):
            if earlier.epoch > lease.epoch:  # the answer to this claim came after the task had been claimed again
                lease.allotment.release()
                return
            self._abandon(earlier)
        self.leases[lease.stream] = lease
        self._spawn(lease, work)

    def _spawn(self, lease: Lease, work: Work) -> None:
        self._running[lease] = asyncio.create_task(self._run(lease, work))

    def _cancel(self, lease: Lease) -> None:
        """A task that is cancelled before its first step runs none of its code, and so cannot clean up."""
        if task := self._running.get(lease):
            task.cancel()
            task.add_done_callback(lambda _: self._forget(lease))

    async def _run(self, lease: Lease, work: Work) -> None:
        current_lease.set(lease)
        try:
            try:
                if self.accepting:
                    await work(lease)
            except Stale:
                raise
            except Exception as error:
                _logger.exception("a task failed", stream=lease.stream)
                await self._count_failure(lease, error)
            if lease.held:
                await lease.end_claim(RELEASED, READY)
        except Stale:
            if not lease.head_start:  # a task that was never created is not lost
                self._report_loss(lease)
        finally:
            self._forget(lease)  # not in a callback, by which time its data has left the processor's cache

    async def _count_failure(self, lease: Lease, error: Exception) -> None:
        if isinstance(error, Unavailable):  # not the task's fault
            return
        await lease.until_created()
        crashes = await retry_on_outage(lambda: count_crashes(self._log.database, [lease.stream], self._strict))
        entry, move = after_crash("task.failed", *crashes[lease.stream], error=type(error).__name__)
        entry = replace(entry, data=json.dumps({"message": str(error)[:1000]}))  # it may quote users' data
        if move.state == "dead":
            await self._dead_letter(Write(lease.stream, [entry], move, needs_task=True, epoch=lease.epoch))
            lease.held = False
        else:
            await lease.end_claim(entry, move)

    def _abandon(self, lease: Lease) -> None:
        """Stops work whose task has another owner. Work that is ending its own claim is left to finish."""
        if lease.held and not lease.ending and lease in self._running:
            self._report_loss(lease)
            self._cancel(lease)

    def _report_loss(self, lease: Lease) -> None:
        """Leases are lost many at a time, and the event log records each, so one line a minute is enough."""
        write = _logger.debug
        if time.monotonic() - self._loss_reported_at >= _LOSS_REPORT_SECONDS:
            self._loss_reported_at, write = time.monotonic(), _logger.info
        write("a task was taken away", stream=lease.stream, epoch=lease.epoch)

    def _forget(self, lease: Lease) -> None:
        if not self._running.pop(lease, None):
            return
        lease.signalled.close()
        lease.stopping.close()
        if self.leases.get(lease.stream) is lease:
            del self.leases[lease.stream]
        lease.allotment.release()
        for listener in self.on_end:
            listener(lease)
