import time

from bench.lab import lab
from bench.schedules import instant, measure


def scenario(runs: int = 10_000, instances: int = 1, lead_seconds: int = 20):
    """One-off runs that are all due at one instant, which lies `lead_seconds` after they are created."""
    with lab() as cluster:
        server, *_ = (cluster.start() for _ in range(instances))
        due = int(time.time()) + lead_seconds
        schedules = [{"schedule": {"kind": "one_off", "at": instant(due)}}] * runs
        delays = measure(cluster, server, "burst", schedules, runs=runs, until=due, worst_ms=5000)
    return [{"instances": instances, **delays}]
