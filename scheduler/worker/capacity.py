"""A worker's slots and memory, and the part of them that one task holds."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from scheduler.budget import Budget
from scheduler.writes import Entry, Event

# onceward.task_bytes has these too.
TASK_BYTES = 8192  # what a task costs apart from its data
_UNMEASURED_BLOB_BYTES = 16 * 2**20  # release 0.1.0 did not note a blob's size


def bytes_of(history: Iterable[Event | Entry]) -> int:
    """What a task counts for in the budget of memory: the length of its data as JSON, wherever that is stored."""
    return TASK_BYTES + sum(
        each.facts.get("bytes", _UNMEASURED_BLOB_BYTES) if "blobs" in each.facts else len(each.data) for each in history
    )


class Capacity:
    def __init__(self, slots: Budget, memory: Budget | None) -> None:
        self.slots = slots
        self.memory = memory

    def try_allot(self, holder: str, size: int) -> "Allotment | None":
        if self.slots.has_plenty_for(1) and (self.memory is None or self.memory.has_plenty_for(size)):
            return Allotment(self, holder, size)
        fits = (room := self.bytes_for(holder)) is None or size <= room or self.may_exceed(holder)
        return Allotment(self, holder, size) if fits and self.slots.room_for(holder) else None

    def bytes_for(self, holder: str, sharers: int = 1) -> int | None:
        """None for no limit. Tasks that grow can overdraw the budget, and a holder of next to nothing still runs."""
        if (memory := self.memory) is None:
            return None
        return max(memory.room_for(holder) // sharers, memory.small_share - memory.held_by(holder))

    def may_exceed(self, holder: str) -> bool:
        return self.memory is not None and self.memory.may_exceed(holder)

    @property
    def free_bytes(self) -> int:
        return self.memory.capacity - self.memory.used if self.memory else 0

    def scarcest_for(self, holder: str) -> Budget | None:
        """Which of the two keeps its tasks in the log. None if there is plenty of both."""
        scarce = [each for each in (self.slots, self.memory) if each and each.room_for(holder) < each.used]
        return min(scarce, key=lambda each: each.room_for(holder) / each.capacity, default=None)

    def has_room_for(self, holder: str) -> bool:
        room = self.bytes_for(holder)
        return bool(self.slots.room_for(holder)) and (room is None or room >= TASK_BYTES or self.may_exceed(holder))


class Allotment:
    """Making one takes a slot and `size` bytes, whether or not there is room."""

    def __init__(self, capacity: Capacity, holder: str, size: int) -> None:
        self.holder = holder
        self._slots, self._memory = capacity.slots, capacity.memory
        self._size = 0
        self._has_slot = True
        self._may_wait = True
        self._waits: set[asyncio.Timeout] = set()
        self._slots.charge(holder)
        self.grow(size)

    @property
    def is_memory_short(self) -> bool:
        """Tasks that only wait get half of the budget at most, so that they never keep out those that would work."""
        return self._memory is not None and self._memory.used - self._size > self._memory.capacity / 2

    def grow(self, size: int) -> None:
        if self._memory:
            self._size += size
            self._memory.charge(self.holder, size)

    def resize(self, size: int) -> None:
        if self._memory and size < self._size:
            freed, self._size = self._size - size, size
            self._memory.release(self.holder, freed)
        else:
            self.grow(size - self._size)

    def lend_slot(self) -> None:
        if self._has_slot:
            self._has_slot = False
            self._slots.release(self.holder)

    async def take_slot(self) -> None:
        """Goes ahead of its holder's tasks in the log."""
        if self._has_slot or not self._may_wait:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                try:
                    await self._slots.take(self.holder)
                finally:
                    self._waits.discard(wait)
            if self._has_slot:  # another branch of the task was first
                self._slots.release(self.holder)
            self._has_slot = True

    def stop_waiting(self) -> None:
        """Handing over needs no slot."""
        self._may_wait = False
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

    def release(self) -> None:
        """For good: a commit that outlives its task is charged to nobody."""
        self.stop_waiting()
        self.resize(0)
        self._memory = None
        self.lend_slot()
