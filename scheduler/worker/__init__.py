"""Runs the tasks of one kind: claims them, minds their leases, and hands them back when it stops."""

import asyncio
import functools
import json
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias

import structlog

from scheduler.database import Database, patiently
from scheduler.errors import Stale, Unavailable
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.wakeups import Wakeups
from scheduler.worker.claims import Claim, claim_due
from scheduler.worker.lease import TRUSTED, Lease, current_lease
from scheduler.worker.reaper import DEAD_AFTER, RELEASED, Bury, Reaper, after_crash, count_crashes
from scheduler.worker.renewal import Renewal, renew
from scheduler.worker.suspects import Dock
from scheduler.writes import BLOCKED, READY, Event, Move, Write

# A handler that returns without having moved its task hands it to the next instance.
Handler: TypeAlias = Callable[[Lease, list[Event]], Awaitable[None]]
Work: TypeAlias = Callable[[Lease], Awaitable[None]]

_POLL_SECONDS = 0.5
_CLAIM_BATCH = 200
_LONGEST_LEAD = 10.0
_SECONDS_PER_CLAIM = 0.001  # about twice what it takes in bench/scenarios/schedule_burst.py
_RELEASE_PATIENCE = 2.0
_CLEARING_POLL_SECONDS = 0.05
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
        bury: Bury | None = None,
        strict: bool = False,
    ) -> None:
        """With no `slots` it only creates tasks for others. Tasks are claimed `ahead` seconds before they are due.

        `strict` is for users' work, which may kill in any way: results make up for only so many crashes, and a
        suspect's last try runs alone.
        """
        self._log = log
        self.kind = kind
        self._handler = handler
        self._bury = bury or log.append
        self.slots = self._free = slots
        self.lease_seconds = lease_seconds
        self._ahead = ahead
        self._accepting = slots > 0
        self._starved = False
        self._strict = strict
        self._dock = Dock()
        self._loss_reported_at = -math.inf
        self._running: dict[Lease, asyncio.Task[None]] = {}
        self._by_stream: dict[str, Lease] = {}
        self.after_handler: list[Callable[[list[Event]], None]] = []  # each gets the history that the handler got
        self._claimer = Loop(f"{kind} claimer", self.claim)
        self.reaper = Reaper(log, kind, lease_seconds, self._by_stream, self._bury, strict=strict)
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
            await self._lead() if self._ahead and any(row["seconds"] < _LONGEST_LEAD for row in rows) else self._ahead
        )
        # A little later than it could be, so that one claim takes all that falls due in that while.
        waits = {row["state"]: row["seconds"] - 0.8 * ahead for row in rows}
        if self._dock.review() and waits.get("suspect", 1) <= 0:
            await self._try_suspect(ahead)
        else:
            self._dock.stop_clearing()
        if self._dock.keeps_others_out:
            return _CLEARING_POLL_SECONDS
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

    def heed(self, renewal: Renewal) -> None:
        trusted_until = renewal.asked_at + TRUSTED * self.lease_seconds
        for lease, held in renewal.leases.items():
            if held is None:
                self._abandon(lease)
                continue
            if held.fresh:
                lease.trusted_until = max(lease.trusted_until, trusted_until)
            if held.seq > lease.seq:
                lease.signalled.give()

    async def stop(self, grace_seconds: float) -> None:
        """Asks each handler to return, and cuts off those that have not by the end of the grace period."""
        self._accepting = False
        for lease in self._running:
            lease.stopping.give()
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                while self._running:
                    await asyncio.wait(self._running.values())
        cut_off = dict(self._running)
        for task in cut_off.values():
            task.cancel()
        # What cannot be released now comes free when its lease ends.
        releases = (lease.give_up(RELEASED, READY, _RELEASE_PATIENCE) for lease in cut_off)
        await asyncio.gather(*cut_off.values(), *releases, return_exceptions=True)

    async def _lead(self) -> float:
        """A crowd takes time to claim. Without one, claiming early only puts more at risk of a crash."""
        most = round(_LONGEST_LEAD / _SECONDS_PER_CLAIM)
        crowd: int = await self._log.database.fetchval("tasks.count_due_soon", self.kind, _LONGEST_LEAD, most)
        return self._ahead + crowd * _SECONDS_PER_CLAIM

    async def _try_suspect(self, ahead: float) -> None:
        crashes = self._strict and await self._log.database.fetchval("tasks.crashes_of_next_suspect", self.kind)
        last_try = (crashes or 0) >= DEAD_AFTER - 1
        if last_try and not self._dock.clear_the_room(occupied=bool(self._running or self.slots_in_use)):
            return
        claims = await self._claim("suspect", 1, ahead)
        self._dock.stop_clearing()
        for claim, lease in zip(claims, self.run_claims(claims), strict=True):
            self._dock.seat(lease, claim.history, alone=last_try)

    async def _claim(self, state: str, limit: int, ahead: float) -> list[Claim]:
        self._free -= limit
        try:
            return await claim_due(
                self._log, self.kind, state, limit=limit, ahead=ahead, lease_seconds=self.lease_seconds
            )
        finally:
            self._free += limit

    def _has_spare_slots(self) -> bool:
        """While tasks starve there is no jumping the queue."""
        return self._accepting and self._free > 0 and not self._starved and not self._dock.keeps_others_out

    def _lease(self, stream: str, epoch: int, seq: int, asked_at: float) -> Lease:
        return Lease(self._log, stream, epoch, seq, asked_at + TRUSTED * self.lease_seconds, self._free_slots)

    async def _resume(self, history: list[Event], lease: Lease) -> None:
        await self._handler(lease, await self._log.blobs.load_patiently(history, lease.idle))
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
                await lease.give_up(RELEASED, READY)
        except Stale:
            self._report_loss(lease)

    async def _count_failure(self, lease: Lease, error: Exception) -> None:
        if isinstance(error, Unavailable):  # not the task's fault
            return
        crashes = await patiently(lambda: count_crashes(self._log.database, [lease.stream], self._strict))
        entry, move = after_crash("task.failed", *crashes[lease.stream], error=type(error).__name__)
        entry = entry._replace(data=json.dumps({"message": str(error)[:1000]}))  # it may quote users' data
        if move.state == "dead":
            await self._bury(Write(lease.stream, [entry], move, needs_task=True, epoch=lease.epoch))
            lease.held = False
        else:
            await lease.give_up(entry, move)

    def _abandon(self, lease: Lease) -> None:
        """Stops work whose task has another owner. One that let go by itself is left to finish."""
        if lease.held and not lease.letting_go and (task := self._running.get(lease)):
            self._report_loss(lease)
            task.cancel()

    def _report_loss(self, lease: Lease) -> None:
        """Tasks go in crowds, and the log has each one's story, so a line now and then is enough."""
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
        if self._dock.vacate(lease):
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
            lease.signalled.give()
