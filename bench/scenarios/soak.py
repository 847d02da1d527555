import time
from statistics import median

import asyncpg

from bench.contenders import onceward
from bench.figures import Figure
from bench.lab import stored_bytes
from bench.processes import cpu_seconds, megabytes
from bench.turns import progress
from bench.workloads import GREETING

_SAMPLES = 120
# In shares of the whole. What lies between them is the time to reach a plateau, and to catch up.
_PHASES = {"before": (0.2, 0.35), "held": (0.35, 0.55), "after": (0.7, 0.85), "at the end": (0.85, 1)}
_FIGURES = ("per second", "Onceward CPU ms each", "Postgres CPU ms each", "memory MB", "tables MB", "executions stored")


def scenario(stage, minutes: float = 20, retain_seconds: int = 30, callers: int = 64):
    """The greeting at full speed with retention on. For a fifth of the time, a snapshot holds vacuum back."""
    seconds, samples = 60 * minutes / _SAMPLES, []
    if seconds > retain_seconds / 2:
        raise SystemExit(f"records would be gone before they are checked: retain them for {2 * seconds:.0f} s")
    with stage.cluster() as cluster:
        server = cluster.start(retain_succeeded=f"{retain_seconds}s")
        holder = cluster.wait(asyncpg.connect(cluster.database_url))
        with onceward(cluster, [server], GREETING) as contender:
            began = time.monotonic()
            for number in progress(range(_SAMPLES), "Soaking"):
                held = number in _numbers("held")
                if held != holder.is_in_transaction():
                    cluster.wait(holder.execute("begin isolation level repeatable read; select" if held else "commit"))
                figures = _sample(stage, cluster, contender, callers=callers, seconds=seconds)
                minute = (time.monotonic() - began) / 60
                samples.append({"minute": minute, **figures, "during": "held snapshot" if held else ""})
        cluster.wait(holder.close())
    return samples + _summary(samples)


def _sample(stage, cluster, contender, **size):
    """Dead rows cost Postgres alone. If the CPU for each execution rises on both sides, the machine has slowed."""
    sides = {"Onceward": contender.pids, "Postgres": [stage.postgres_pid]}
    spent = {side: cpu_seconds(*pids) for side, pids in sides.items()}
    load = contender.counted(**size)
    return {
        "per second": load.rate,
        **{
            f"{side} CPU ms each": 1000 * (cpu_seconds(*pids) - spent[side]) / len(load.answers)
            for side, pids in sides.items()
        },
        "p99 ms": load.p99_ms,
        "memory MB": megabytes(*contender.pids),
        "tables MB": stored_bytes(cluster) / 1e6,
        "executions stored": cluster.column("select count(*) from onceward.executions")[0],
        "not counted": load.sent - len(load.answers),
    }


def _numbers(phase):
    return range(*(round(share * _SAMPLES) for share in _PHASES[phase]))


def _summary(samples):
    def values(phase, figure):
        return [samples[number][figure] for number in _numbers(phase)]

    def change(figure, later, earlier, **target):
        factor = median(values(later, figure)) / median(values(earlier, figure))
        return {"change": f"{figure}: {later} / {earlier}", "factor": Figure([factor], **target)}

    return [
        *({"phase": phase, **{figure: Figure(values(phase, figure)) for figure in _FIGURES}} for phase in _PHASES),
        change("per second", "held", "before"),
        change("per second", "at the end", "before", at_least=0.9),
        change("Onceward CPU ms each", "at the end", "before"),
        change("Postgres CPU ms each", "at the end", "before"),
        change("memory MB", "at the end", "before", at_most=1.1),
        change("executions stored", "at the end", "before", at_most=1.25),
        change("tables MB", "at the end", "before", at_most=1.5),
    ]
