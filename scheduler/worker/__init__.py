"""Runs the tasks of one kind: claims them, keeps their leases, and hands them back when it stops."""

import asyncio
import functools
import json
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias

import structlog

from scheduler.database import Database, retry_on_outage
from scheduler.errors import Stale, Unavailable
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.wakeups import Wakeups
from scheduler.worker.claims import Claim, claim_due
from scheduler.worker.lease import TRUSTED_FRACTION, Lease, current_lease
from scheduler.worker.quarantine import Quarantine
from scheduler.worker.reaper import DEAD_AFTER, RELEASED, DeadLetter, Reaper, after_crash, count_crashes
from scheduler.worker.renewal import Renewal, renew
from scheduler.writes import BLOCKED, READY, Event, Move, Write

# A handler that returns without having moved its task hands it to the next instance.
Handler: TypeAlias = Callable[[Lease, list[Event]], Awaitable[None]]
Work: TypeAlias = Callable[[Lease], Awaitable[None]]

_POLL_SECONDS = 0.5
_CLAIM_BATCH = 200
_MAX_AHEAD_SECONDS = 10.0
_SECONDS_PER_CLAIM = 0.001  # about twice what it takes in bench/scenarios/schedule_burst.py
_RELEASE_RETRY_SECONDS = 2.0
_DRAIN_POLL_SECONDS = 0.05
_LOSS_REPORT_SECONDS = 60

_logger = structlog.get_logger()


class Worker:
    def __init__(
        self,
        log: Log,
        wakeups: Wakeups,
        kind: str,
        handler: Handler,
        *,
        slots: int,
        lease_seconds: float,
        ahead: float = 0,
        dead_letter: DeadLetter | None = None,
        strict: bool = False,
    ) -> None:
        """With no `slots` it only creates tasks for others. Tasks are claimed `ahead` seconds before they are due.

        `strict` is for users' work, which may kill the process at any point: progress excuses only so many crashes in
        a row, and a suspect's last try runs alone.
        """
        self._log = log
        self.kind = kind
        self._handler = handler
        self._dead_letter = dead_letter or log.append
        self.slots = self._free = slots
        self.lease_seconds = lease_seconds
        self._ahead = ahead
        self._accepting = slots > 0
        self._starved = False  # tasks are due, and there is no slot for them
        self._strict = strict
        self._quarantine = Quarantine()
        self._loss_reported_at = -math.inf
        self._running: dict[Lease, asyncio.Task[None]] = {}
        self._by_stream: dict[str, Lease] = {}
        self.after_handler: list[Callable[[list[Event]], None]] = []  # each gets the history that the handler got
        self._claimer = Loop(f"{kind} claimer", self.claim)
        self.reaper = Reaper(log, kind, lease_seconds, self._by_stream, self._dead_letter, strict=strict)
        self.loops = [self._claimer, Loop(f"{kind} reaper", self.reaper.one_pass)]
        wakeups.subscribe(self._on_wakeup)

    @property
    def slots_in_use(self) -> int:
        return self.slots - self._free

    async def open(self, write: Write, work: Work, commit: Callable[[Write], Awaitable[object]]) -> None:
        """Creates a task, due now unless it is blocked. With a free slot it is born claimed, and `work` runs it."""
        if write.move is BLOCKED or not self._has_spare_slots():
            write.move = BLOCKED if write.move is BLOCKED else READY
            await commit(write)
            return
        write.move = Move("running", after=self.lease_seconds)
        self._free -= 1
        asked_at = time.monotonic()
        try:
            await commit(write)
        except BaseException:
            self._free_slots(1)
            raise
        self._start(self._lease(write.stream, 1, len(write.entries), asked_at), work)

    @contextmanager
    def spare_slots(self, wanted: int) -> Iterator[int]:
        """Sets aside up to `wanted` slots that no due task is waiting for, while the caller claims tasks for them."""
        count = min(wanted, self._free) if self._has_spare_slots() else 0
        self._free -= count
        try:
            yield count
        finally:
            self._free_slots(count)

    def run_claims(self, claims: Sequence[Claim]) -> list[Lease]:
        self._free -= len(claims)
        leases = []
        for stream, epoch, history, asked_at in claims:
            leases.append(self._lease(stream, epoch, history[-1].seq, asked_at))
            self._start(leases[-1], functools.partial(self._resume, history))
        return leases

    async def claim(self) -> float:
        if not self._accepting:
            return math.inf
        rows = await self._log.database.fetch("tasks.seconds_until_due", self.kind)
        ahead = (
            await self._ahead_for_burst()
            if self._ahead and any(row["seconds"] < _MAX_AHEAD_SECONDS for row in rows)
            else self._ahead
        )
        # Claiming a little later than `ahead` allows lets one claim take all that falls due meanwhile.
        waits = {row["state"]: row["seconds"] - 0.8 * ahead for row in rows}
        if self._quarantine.has_room() and waits.get("suspect", 1) <= 0:
            await self._try_suspect(ahead)
        else:
            self._quarantine.stop_draining()
        if self._quarantine.blocks_other_tasks:
            return _DRAIN_POLL_SECONDS
        wait = waits.get("waiting", math.inf)
        self._starved = wait <= 0 and self._free <= 0
        if wait > 0:
            return min(wait, _POLL_SECONDS)
        if self._starved:
            return _POLL_SECONDS
        claimed = self.run_claims(await self._claim("waiting", min(self._free, _CLAIM_BATCH), ahead))
        return 0 if claimed else 0.02  # another instance has them locked

    async def renew(self, database: Database) -> Renewal:
        """Changes nothing here, so another thread may call it."""
        return await renew(database, list(self._by_stream.copy().values()), self.lease_seconds)

    def apply_renewal(self, renewal: Renewal) -> None:
        trusted_until = renewal.asked_at + TRUSTED_FRACTION * self.lease_seconds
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
        self._accepting = False
        for lease in self._running:
            lease.stopping.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                while self._running:
                    await asyncio.wait(self._running.values())
        cut_off = dict(self._running)
        for task in cut_off.values():
            task.cancel()
        # What cannot be released now comes free when its lease ends.
        releases = (lease.end_claim(RELEASED, READY, _RELEASE_RETRY_SECONDS) for lease in cut_off)
        await asyncio.gather(*cut_off.values(), *releases, return_exceptions=True)

    async def _ahead_for_burst(self) -> float:
        """Many tasks that fall due together take time to claim. Otherwise an early claim only risks more in a crash."""
        most = round(_MAX_AHEAD_SECONDS / _SECONDS_PER_CLAIM)
        due_soon: int = await self._log.database.fetchval("tasks.count_due_soon", self.kind, _MAX_AHEAD_SECONDS, most)
        return self._ahead + due_soon * _SECONDS_PER_CLAIM

    async def _try_suspect(self, ahead: float) -> None:
        crashes = self._strict and await self._log.database.fetchval("tasks.crashes_of_next_suspect", self.kind)
        last_try = (crashes or 0) >= DEAD_AFTER - 1
        if last_try and not self._quarantine.drain(busy=bool(self._running or self.slots_in_use)):
            return
        claims = await self._claim("suspect", 1, ahead)
        self._quarantine.stop_draining()
        for claim, lease in zip(claims, self.run_claims(claims), strict=True):
            self._quarantine.add(lease, claim.history, alone=last_try)

    async def _claim(self, state: str, limit: int, ahead: float) -> list[Claim]:
        self._free -= limit
        try:
            return await claim_due(
                self._log, self.kind, state, limit=limit, ahead=ahead, lease_seconds=self.lease_seconds
            )
        finally:
            self._free += limit

    def _has_spare_slots(self) -> bool:
        """A new task gets no slot while due tasks are waiting for one."""
        return self._accepting and self._free > 0 and not self._starved and not self._quarantine.blocks_other_tasks

    def _lease(self, stream: str, epoch: int, seq: int, asked_at: float) -> Lease:
        return Lease(self._log, stream, epoch, seq, asked_at + TRUSTED_FRACTION * self.lease_seconds, self._free_slots)

    async def _resume(self, history: list[Event], lease: Lease) -> None:
        await self._handler(lease, await self._log.blobs.load_retrying(history, lease.idle))
        for listener in self.after_handler:
            listener(history)

    def _start(self, lease: Lease, work: Work) -> None:
        if earlier := self._by_stream.get(lease.stream):
            if earlier.epoch > lease.epoch:  # the answer to this claim came after the task had been claimed again
                self._free_slots(1)
                return
            self._abandon(earlier)
        self._by_stream[lease.stream] = lease
        self._running[lease] = task = asyncio.create_task(self._run(lease, work))
        task.add_done_callback(lambda _: self._forget(lease))

    async def _run(self, lease: Lease, work: Work) -> None:
        current_lease.set(lease)
        try:
            try:
                if self._accepting:
                    await work(lease)
            except Stale:
                raise
            except Exception as error:
                _logger.exception("a task failed", stream=lease.stream)
                await self._count_failure(lease, error)
            if lease.held:
                await lease.end_claim(RELEASED, READY)
        except Stale:
            self._report_loss(lease)

    async def _count_failure(self, lease: Lease, error: Exception) -> None:
        if isinstance(error, Unavailable):  # not the task's fault
            return
        crashes = await retry_on_outage(lambda: count_crashes(self._log.database, [lease.stream], self._strict))
        entry, move = after_crash("task.failed", *crashes[lease.stream], error=type(error).__name__)
        entry = entry._replace(data=json.dumps({"message": str(error)[:1000]}))  # it may quote users' data
        if move.state == "dead":
            await self._dead_letter(Write(lease.stream, [entry], move, needs_task=True, epoch=lease.epoch))
            lease.held = False
        else:
            await lease.end_claim(entry, move)

    def _abandon(self, lease: Lease) -> None:
        """Stops work whose task has another owner. Work that is ending its own claim is left to finish."""
        if lease.held and not lease.ending and (task := self._running.get(lease)):
            self._report_loss(lease)
            task.cancel()

    def _report_loss(self, lease: Lease) -> None:
        """Leases are lost many at a time, and the event log records each, so one line a minute is enough."""
        write = _logger.debug
        if time.monotonic() - self._loss_reported_at >= _LOSS_REPORT_SECONDS:
            self._loss_reported_at, write = time.monotonic(), _logger.info
        write("a task was taken away", stream=lease.stream, epoch=lease.epoch)

    def _forget(self, lease: Lease) -> None:
        del self._running[lease]
        lease.signalled.close()
        lease.stopping.close()
        if self._by_stream.get(lease.stream) is lease:
            del self._by_stream[lease.stream]
        if self._quarantine.discard(lease):
            self._claimer.wake()
        self._free_slots(1)

    def _free_slots(self, count: int) -> None:
        self._free += count
        if self._starved and self._free > 0:
            self._claimer.wake()

    def _on_wakeup(self, topic: str) -> None:
        if topic == self.kind:
            if not self._starved:
                self._claimer.wake()
        elif lease := self._by_stream.get(topic):
            lease.signalled.set()
