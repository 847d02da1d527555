import time

from bench.lab import lab
from bench.schedules import delays_of, instant, summary
from bench.turns import progress


def scenario(runs: int = 10_000, instances: int = 1, lead_seconds: int = 20, rounds: int = 3):
    """One-off runs that are all due at one instant, which lies `lead_seconds` after they are created."""
    delays = []
    with lab() as cluster:
        server, *_ = (cluster.start() for _ in range(instances))
        for _ in progress(range(rounds), "Bursting"):
            due = int(time.time()) + lead_seconds
            schedules = [{"schedule": {"kind": "one_off", "at": instant(due)}}] * runs
            delays.append(delays_of(cluster, server, schedules, runs=runs, until=due))
    return [{"instances": instances, **summary(delays, worst_ms=5000)}]
