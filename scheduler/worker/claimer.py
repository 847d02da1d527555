"""Decides when a worker claims, and whose tasks."""

import asyncio
import functools
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from scheduler.budget import Budget
from scheduler.log import Log
from scheduler.loops import Loop, backoff
from scheduler.worker.capacity import Capacity
from scheduler.worker.claims import claim_shares, claim_suspect
from scheduler.worker.outlook import Outlook
from scheduler.worker.quarantine import Quarantine
from scheduler.worker.reaper import DEAD_AFTER
from scheduler.worker.shares import Demand, reserve_shares
from scheduler.worker.supervisor import Supervisor

_POLL_SECONDS = 0.5
_DRAIN_POLL_SECONDS = 0.05
_MAX_AHEAD_SECONDS = 10.0
_SECONDS_PER_CLAIM = 0.001  # about twice what it takes in bench/scenarios/schedule_burst.py


class Claimer:
    def __init__(
        self,
        log: Log,
        kind: str,
        supervisor: Supervisor,
        capacity: Capacity,
        queues: Callable[[], Mapping[str, int]],
        *,
        default_queue: bool,
        ahead: float,
        strict: bool,
    ) -> None:
        self._log = log
        self._kind = kind
        self._supervisor = supervisor
        self._capacity = capacity
        self._queues = queues
        self._default_queue = default_queue
        self._ahead = ahead
        self._strict = strict
        self._quarantine = Quarantine()
        self._outlook = Outlook()
        self._behind: set[str] = set()  # holders whose due tasks wait for room
        self._served_at: dict[str, float] = {}
        self._empty_claims = 0  # in a row
        self._is_claiming = False
        self._has_claimed = False  # in this pass
        self.loop = Loop(f"{kind} claimer", self._while_claiming)
        supervisor.on_end.append(lambda lease: self.loop.wake() if self._quarantine.discard(lease) else None)
        for budget in filter(None, (capacity.slots, capacity.memory)):
            budget.on_release.append(self._on_room)
            budget.is_awaited_elsewhere = functools.partial(self._waits_for, budget)

    def lets_pass(self, holder: str) -> bool:
        """Whether a new task may start at once. It overtakes none of its holder's, and takes nobody's last slot."""
        slots = self._capacity.slots
        overtakes = self._behind and (holder in self._behind or slots.capacity - slots.used <= 1)
        is_open = self._default_queue and self._supervisor.accepting and not self._quarantine.blocks_other_tasks
        return is_open and not overtakes

    async def one_pass(self, *, keeps_outlook: bool = False) -> float:
        if not self._supervisor.accepting or not (self._default_queue or self._open_queues()):
            return _POLL_SECONDS
        is_kept = keeps_outlook or time.monotonic() < self._outlook.good_until
        if not is_kept:
            self._go_by(await self._look())
        outlook = self._outlook
        # Claiming a little later than `ahead` allows lets one claim take all that falls due meanwhile.
        horizon = time.monotonic() + 0.8 * outlook.ahead
        if self._quarantine.has_room() and outlook.suspect_due_at <= horizon:
            await self._try_suspect()
        else:
            self._quarantine.stop_draining()
        if self._quarantine.blocks_other_tasks:
            return _DRAIN_POLL_SECONDS
        demands = list(outlook.demands.values())
        first_due_at = min((each.due_at for each in demands), default=math.inf)
        if first_due_at > horizon:
            pause = min(first_due_at, outlook.next_due_at) - horizon
        elif (claimed := await self._claim(demands)) is None:
            pause = outlook.next_due_at - horizon
        else:  # with none claimed, another instance has them locked, or they are too large for now
            self._has_claimed = claimed > 0
            self._empty_claims = 0 if claimed else self._empty_claims + 1
            return 0 if claimed else backoff(self._empty_claims, first=0.02, longest=0.1)
        self._empty_claims = 0
        if is_kept:  # so what woke this pass has not been looked into
            pause = min(pause, outlook.good_until - time.monotonic())
        return max(0, min(pause, _POLL_SECONDS))

    async def _while_claiming(self) -> float:
        """Follows a claim with the next before its tasks run, so that Postgres and this process work side by side.

        For the same reason, the claims of a backlog go on while its outlook is being read anew.
        """
        looking: asyncio.Task[Outlook] | None = None
        try:
            while True:
                self._has_claimed = False
                pause = await self.one_pass(keeps_outlook=looking is not None)
                if looking and (looking.done() or not self._has_claimed):
                    self._go_by(await looking)  # only between passes, since each must keep to one outlook
                    looking = None
                if not self._has_claimed:
                    return pause
                if not looking and self._outlook.has_backlog and time.monotonic() >= self._outlook.good_until:
                    looking = asyncio.create_task(self._look())
        finally:
            if looking:
                looking.cancel()

    def _open_queues(self) -> list[str]:
        return [queue for queue, room in self._queues().items() if room > 0]

    async def _look(self) -> Outlook:
        ahead = await self._ahead_for_burst() if self._ahead else 0
        database, queues, default = self._log.database, self._open_queues(), self._default_queue
        return await Outlook.read(database, self._kind, queues, default=default, ahead=ahead)

    def _go_by(self, outlook: Outlook) -> None:
        self._outlook = outlook
        holders = {holder for _, holder in outlook.demands}
        self._behind &= holders
        self._served_at = {holder: at for holder, at in self._served_at.items() if holder in holders}

    async def _claim(self, demands: Sequence[Demand]) -> int | None:
        """How many tasks it got, or None if there was no room to ask for any."""
        capacity, outlook = self._capacity, self._outlook
        shares = reserve_shares(demands, capacity, self._queues(), self._served_at)
        self._behind |= {each.holder for each in demands if not capacity.has_room_for(each.holder)}
        if not shares:
            return None
        self._is_claiming = True
        try:
            claims = await claim_shares(
                self._log,
                self._kind,
                shares,
                free_bytes=capacity.free_bytes,
                ahead=outlook.ahead,
                lease_seconds=self._supervisor.lease_seconds,
            )
            self._supervisor.run_claims(claims)
        finally:
            for share in shares:
                capacity.slots.release(share.holder, share.tasks)
            self._is_claiming = False
        claimed, now = Counter(claim.holder for claim in claims), time.monotonic()
        self._served_at |= dict.fromkeys(claimed, now)
        for queue, holder, _, asked, *_ in shares:
            if claimed[holder] < asked or claimed[holder] == outlook.demands[queue, holder].tasks:
                del outlook.demands[queue, holder]
                (self._behind.discard if claimed[holder] else self._behind.add)(holder)
        return len(claims)

    async def _ahead_for_burst(self) -> float:
        """Many tasks that fall due together take time to claim. Otherwise an early claim only risks more in a crash."""
        most = round(_MAX_AHEAD_SECONDS / _SECONDS_PER_CLAIM)
        due_soon: int = await self._log.database.fetchval("tasks.count_due_soon", self._kind, _MAX_AHEAD_SECONDS, most)
        return self._ahead + due_soon * _SECONDS_PER_CLAIM

    async def _try_suspect(self) -> None:
        """Suspects run one at a time, so they need no room."""
        supervisor = self._supervisor
        crashes = self._strict and await self._log.database.fetchval("tasks.crashes_of_next_suspect", self._kind)
        last_try = (crashes or 0) >= DEAD_AFTER - 1
        if last_try and not self._quarantine.drain(busy=bool(supervisor.leases or self._capacity.slots.used)):
            return
        claims = await claim_suspect(
            self._log, self._kind, ahead=self._outlook.ahead, lease_seconds=supervisor.lease_seconds
        )
        self._quarantine.stop_draining()
        self._outlook.suspect_due_at = math.inf
        for claim, lease in zip(claims, supervisor.run_claims(claims), strict=True):
            self._quarantine.add(lease, claim.history, alone=last_try)

    def _waits_for(self, budget: Budget) -> bool:
        return any(self._capacity.scarcest_for(holder) is budget for holder in self._behind)

    def _on_room(self) -> None:
        """A claim is followed by another pass in any case, and so is one that came back empty."""
        is_asleep = not (self._is_claiming or self._empty_claims)
        if self._behind and is_asleep and any(map(self._capacity.has_room_for, self._behind)):
            self.loop.wake()
