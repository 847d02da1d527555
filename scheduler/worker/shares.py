"""Divides a worker's free slots and memory among the holders whose tasks are due."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler.worker.capacity import Capacity

CLAIM_BATCH = 128  # so that by default one batch is being claimed, one runs and one is being committed


class Demand(NamedTuple):
    """One holder's due tasks in one queue."""

    queue: str | None
    holder: str
    priority: int  # the highest among them
    tasks: int | None  # None if they were not counted
    due_at: float  # of the first, by the monotonic clock


class Share(NamedTuple):
    """What one claim may take for a demand."""

    queue: str | None
    holder: str
    priority: int
    tasks: int
    bytes: int | None  # None for no limit
    may_exceed: bool  # its first task may be larger than that


def reserve_shares(
    demands: Sequence[Demand], capacity: Capacity, rooms: Mapping[str, int], served_at: Mapping[str, float]
) -> list[Share]:
    """Takes the slots of the shares that it returns. `rooms` limits the named queues.

    Each slot goes to the highest priority, then to whoever holds the fewest, then to whoever was served longest ago.
    No priority can take a holder past its part of the budget, or of the batch.
    """
    slots, most = capacity.slots, max(1, CLAIM_BATCH // max(1, len(demands)))
    turns = [
        (-each.priority, slots.held_by(each.holder), served_at.get(each.holder, 0), each.due_at, index)
        for index, each in enumerate(demands)
        if capacity.has_room_for(each.holder)
    ]
    heapq.heapify(turns)
    granted: Counter[int] = Counter()
    by_queue: Counter[str | None] = Counter()
    while turns:
        rank, held, *age, index = heapq.heappop(turns)
        queue, holder, _, tasks, _ = demands[index]
        if (queue is None or by_queue[queue] < rooms.get(queue, 0)) and slots.try_take(holder):
            granted[index] += 1
            by_queue[queue] += 1
            if granted[index] < min(most, tasks or most):
                heapq.heappush(turns, (rank, held + 1, age[0], age[1], index))
    return [
        Share(queue, holder, priority, count, capacity.bytes_for(holder, len(granted)), capacity.may_exceed(holder))
        for index, count in granted.items()
        for queue, holder, priority, *_ in [demands[index]]
    ]
