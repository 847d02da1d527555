"""What the log has for a worker to claim, as of one look at it."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from scheduler.database import Database
from scheduler.worker.shares import CLAIM_BATCH, Demand

# A look at a backlog costs a step for each holder, so several claims share one.
_SHORTEST_LIFE_SECONDS = 0.05
_LIFE_PER_COST = 5


@dataclass(slots=True)
class Outlook:
    """Its times are by the monotonic clock."""

    ahead: float = 0
    demands: dict[tuple[str | None, str], Demand] = field(default_factory=dict)  # by queue and holder
    next_due_at: float = math.inf  # of the waiting tasks that are in no demand
    suspect_due_at: float = math.inf
    good_until: float = -math.inf

    @property
    def has_backlog(self) -> bool:
        return any(each.queue is None and each.tasks is None for each in self.demands.values())

    @classmethod
    async def read(cls, database: Database, kind: str, queues: Sequence[str], *, default: bool, ahead: float) -> Self:
        asked_at = time.monotonic()
        rows = await database.fetch("tasks.find_demand", kind, default, queues, ahead, CLAIM_BATCH)
        outlook, now = cls(ahead), time.monotonic()
        for state, queue, holder, priority, tasks, seconds in rows:
            if state == "suspect":
                outlook.suspect_due_at = now + seconds
            elif holder is None:
                outlook.next_due_at = now + seconds
            else:
                outlook._add(Demand(queue, holder, priority, tasks, now + seconds))
        if outlook.has_backlog:
            outlook.good_until = now + max(_SHORTEST_LIFE_SECONDS, min(_LIFE_PER_COST * (now - asked_at), 0.5))
        return outlook

    def _add(self, demand: Demand) -> None:
        key = demand.queue, demand.holder
        if other := self.demands.get(key):
            demand = demand._replace(
                priority=max(demand.priority, other.priority),
                tasks=demand.tasks and other.tasks and demand.tasks + other.tasks,
                due_at=min(demand.due_at, other.due_at),
            )
        self.demands[key] = demand
