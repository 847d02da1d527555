"""Which faults a seed stands for."""

import random
from typing import NamedTuple

# How often each kind is drawn. Those that stop every instance are rarer, so that most of a run is under load.
KINDS = {
    "kill": 5,
    "freeze": 4,
    "rolling_restart": 2,
    "cut": 4,
    "black_hole": 4,
    "lost_answers": 5,
    "postgres_crash": 1,
    "failover": 1,
    "held_snapshot": 1,
    "clock_skew": 2,
    "overload": 1,
    "worker_kill": 3,
    "worker_freeze": 2,
    "worker_drain": 2,
}


class Fault(NamedTuple):
    kind: str
    seat: int  # which instance or function worker, where it takes one
    size: float  # from 0 to 1; each kind says what that means


def plan_faults(seed, count, seats):
    """Every kind once, and the rest by weight."""
    chance = random.Random(f"faults {seed}")
    kinds = [*KINDS, *chance.choices(list(KINDS), list(KINDS.values()), k=count - len(KINDS))]
    chance.shuffle(kinds)
    return [Fault(kind, chance.randrange(seats), chance.random()) for kind in kinds]
