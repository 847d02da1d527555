"""Runs the tasks of one kind: claims them, keeps their leases, and hands them back when it stops."""

import time
from collections.abc import Callable, Mapping, Sequence

from scheduler.budget import Budget
from scheduler.database import Database
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.wakeups import Wakeups
from scheduler.worker.capacity import Allotment, Capacity, bytes_of
from scheduler.worker.claimer import Claimer
from scheduler.worker.claims import Claim
from scheduler.worker.head_start import Commit
from scheduler.worker.lease import Lease
from scheduler.worker.reaper import DeadLetter, Reaper
from scheduler.worker.renewal import Renewal, renew
from scheduler.worker.supervisor import Handler, Supervisor, Work
from scheduler.writes import HOLDER, READY, Move, Write

__all__ = ["Handler", "Worker"]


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
        memory: int | None = None,
        default_queue: bool = True,
        ahead: float = 0,
        dead_letter: DeadLetter | None = None,
        strict: bool = False,
    ) -> None:
        """Its tasks may have `memory` bytes of data in all, and are claimed `ahead` seconds before they are due.

        Without the `default_queue` it creates tasks for others, and claims only from the `queues` that it is given.
        `strict` is for users' work, which may kill the process at any point: progress excuses only so many crashes in
        a row, and a suspect's last try runs alone.
        """
        self.kind = kind
        self.lease_seconds = lease_seconds
        self.slots = slots if default_queue else 0  # that any task may use
        self.queues: Callable[[], Mapping[str, int]] = dict  # those that it serves, and how many more tasks each takes
        dead_letter = dead_letter or log.append
        self._capacity = capacity = Capacity(
            Budget(f"{kind} slots", slots), Budget(f"{kind} memory", memory, overdraws=True) if memory else None
        )
        self.budgets = [budget for budget in (capacity.slots, capacity.memory) if budget]
        self._supervisor = supervisor = Supervisor(log, handler, capacity, lease_seconds, dead_letter, strict=strict)
        self.after_handler = supervisor.after_handler
        self._claimer = Claimer(
            log, kind, supervisor, capacity, self._rooms, default_queue=default_queue, ahead=ahead, strict=strict
        )
        self.reaper = Reaper(log, kind, lease_seconds, supervisor.leases, dead_letter, strict=strict)
        self.loops = [self._claimer.loop, Loop(f"{kind} reaper", self.reaper.one_pass)]
        wakeups.subscribe(self._on_wakeup)

    @property
    def slots_in_use(self) -> int:
        return self._capacity.slots.used

    def wake(self) -> None:
        """Call it when a queue has more room."""
        self._claimer.loop.wake()

    async def open(self, write: Write, work: Work, commit: Commit, *, head_start: bool = False) -> bool:
        """Creates a task, due now unless it is blocked. True if there was room: it is born claimed, and `work` runs.

        With a `head_start` it runs before the commit, which may then hold its first append too.
        """
        holder = write.entries[0].facts.get(HOLDER) or write.subject or ""
        blocked = write.move if write.move and write.move.state == "blocked" else None
        if blocked or not (allotment := self.spare_room(holder, bytes_of(write.entries))):
            write.move = blocked or READY
            await commit(write)
            return False
        write.move = Move("running", after=self.lease_seconds)
        if head_start:
            await self._supervisor.run_ahead(write, allotment, work, commit)
            return True
        asked_at = time.monotonic()
        try:
            await commit(write)
        except BaseException:
            allotment.release()
            raise
        self._supervisor.run_new(write, allotment, asked_at, work)
        return True

    def spare_room(self, holder: str, size: int) -> Allotment | None:
        """Sets aside room that no due task is waiting for, until the caller releases it."""
        return self._capacity.try_allot(holder, size) if self._claimer.lets_pass(holder) else None

    def run_claims(self, claims: Sequence[Claim]) -> list[Lease]:
        return self._supervisor.run_claims(claims)

    async def claim(self) -> float:
        return await self._claimer.one_pass()

    async def renew(self, database: Database) -> Renewal:
        """Changes nothing here, so another thread may call it."""
        return await renew(database, list(self._supervisor.leases.copy().values()), self.lease_seconds)

    def apply_renewal(self, renewal: Renewal) -> None:
        self._supervisor.apply_renewal(renewal)

    async def stop(self, grace_seconds: float) -> None:
        await self._supervisor.stop(grace_seconds)

    def _rooms(self) -> Mapping[str, int]:
        return self.queues()

    def _on_wakeup(self, topic: str) -> None:
        if topic == self.kind:
            self.wake()
        elif lease := self._supervisor.leases.get(topic):
            lease.signalled.set()
