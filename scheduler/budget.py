"""A resource of one instance that workflows share: slots, memory, connections, processes.

Nothing that is held is ever taken away, so fairness comes from headroom. A holder may grow only while it holds less
than eight times what stays free, as packet switches share their buffers. Alone, it gets most of the budget. Several
holders end up with equal shares as units come back, and a small reserve is kept for those that hold next to nothing.

A holder named `workflow/part` is one of a workflow's many parts, which together must leave half of the reserve.
"""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import NamedTuple

_GROWTH = 8  # so one holder gets 8/9 of what is not reserved
_SMALL_HOLDERS = 10  # that the reserve has room for


class Usage(NamedTuple):
    name: str
    capacity: int
    used: int
    holders: dict[str, int]
    waiting: dict[str, int]  # how many requests, by holder
    is_exhausted: bool  # for some holder, which need not be so for the others


class Budget:
    def __init__(self, name: str, capacity: int, *, overdraws: bool = False, by_workflow: bool = True) -> None:
        """If it `overdraws`, a holder of nothing gets one request of any size, until the budget is used up."""
        self.name = name
        self.capacity = capacity
        self.by_workflow = by_workflow  # or else its holders are something other than workflows
        self.used = 0
        self.on_release: list[Callable[[], None]] = []  # for those who wait elsewhere, such as in the log
        self.is_awaited_elsewhere: Callable[[], bool] = bool
        self._overdraws = overdraws
        self._reserve = _reserve_of(capacity)
        self.small_share = max(1, self._reserve // _SMALL_HOLDERS)
        self._held: dict[str, int] = {}
        self._waiting: dict[str, deque[tuple[int, asyncio.Future[None]]]] = {}

    def room_for(self, holder: str) -> int:
        """How much more it may take now."""
        free, held = self.capacity - self.used, self._held.get(holder, 0)
        share = math.ceil((_GROWTH * (free - self._reserve) - held) / (_GROWTH + 1))
        within_reach = free - self._reserve // 2 if "/" in holder else free
        return max(0, share, min(within_reach, self.small_share - held))

    def has_plenty_for(self, amount: int) -> bool:
        """While half stays free, every share has room, and that is quicker to tell."""
        return 2 * (self.used + amount) <= self.capacity

    def held_by(self, holder: str) -> int:
        return self._held.get(holder, 0)

    def waiting_of(self, holder: str) -> int:
        return len(self._waiting.get(holder, ()))

    def may_exceed(self, holder: str) -> bool:
        """A request larger than any share would wait for ever, so it passes while the budget is nearly unused."""
        limit = self.capacity if self._overdraws else min(max(self._reserve, 1), self.capacity)
        return holder not in self._held and self.used < limit

    def try_take(self, holder: str, amount: int = 1) -> bool:
        if holder in self._waiting or not self._admits(holder, amount):
            return False
        self.charge(holder, amount)
        return True

    async def take(self, holder: str, amount: int = 1) -> None:
        """Waits behind the holder's own earlier requests, and behind nobody else's."""
        if self.try_take(holder, amount):
            return
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(holder, deque()).append((amount, granted))
        try:
            await granted
        except asyncio.CancelledError:
            if (amount, granted) in (requests := self._waiting.get(holder, deque())):
                requests.remove((amount, granted))
                if not requests:
                    del self._waiting[holder]
            self.release(holder, 0 if granted.cancelled() else amount)
            raise

    def charge(self, holder: str, amount: int = 1) -> None:
        """For what is in use already, and so cannot be refused."""
        self.used += amount
        if held := self._held.get(holder, 0) + amount:
            self._held[holder] = held
        else:
            self._held.pop(holder, None)

    def release(self, holder: str, amount: int = 1) -> None:
        self.charge(holder, -amount)
        while self._waiting and self._grant_one():
            pass
        for listener in self.on_release:
            listener()

    @asynccontextmanager
    async def holding(self, holder: str, amount: int = 1) -> AsyncIterator[None]:
        await self.take(holder, amount)
        try:
            yield
        finally:
            self.release(holder, amount)

    def usage(self) -> Usage:
        waiting = {holder: len(requests) for holder, requests in self._waiting.items()}
        has_its_share = not all(map(self.room_for, self._held))
        is_exhausted = bool(waiting) or has_its_share or self.is_awaited_elsewhere()
        return Usage(self.name, self.capacity, self.used, dict(self._held), waiting, is_exhausted)

    def _admits(self, holder: str, amount: int) -> bool:
        return self.has_plenty_for(amount) or amount <= self.room_for(holder) or self.may_exceed(holder)

    def _grant_one(self) -> bool:
        for holder in self._by_least_held() if self.used < self.capacity else ():
            requests = self._waiting[holder]
            amount, granted = requests[0]
            if granted.cancelled() or self._admits(holder, amount):
                requests.popleft()
                del self._waiting[holder]
                if requests:
                    self._waiting[holder] = requests  # last among its equals
                if not granted.cancelled():
                    self.charge(holder, amount)
                    granted.set_result(None)
                return True
        return False

    def _by_least_held(self) -> Iterator[str]:
        """Those that wait. Thousands may hold nothing, and the first of them is found without sorting the rest."""
        yield from (holder for holder in self._waiting if holder not in self._held)
        yield from sorted(filter(self._held.__contains__, self._waiting), key=self._held.__getitem__)


def _reserve_of(capacity: int) -> int:
    """A twentieth. That would not go round in a small budget, which keeps two units for each, up to a fifth."""
    return max(capacity // 20, min(2 * _SMALL_HOLDERS, capacity // 5), int(capacity > 2))


class NamedBudgets:
    """Budgets for many resources of one kind. Each exists, and is in `listed`, only while some of it is held."""

    def __init__(self, capacity: int, listed: list[Budget]) -> None:
        self._capacity = capacity
        self._listed = listed
        self._in_use: dict[str, Budget] = {}

    def __call__(self, name: str) -> Budget:
        if name not in self._in_use:
            budget = self._in_use[name] = Budget(name, self._capacity)
            budget.on_release.append(lambda: self._drop_if_unused(budget))
            self._listed.append(budget)
        return self._in_use[name]

    def _drop_if_unused(self, budget: Budget) -> None:
        if not budget.used and self._in_use.get(budget.name) is budget:
            self._listed.remove(self._in_use.pop(budget.name))
