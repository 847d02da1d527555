from bench.lab import lab
from bench.schedules import steady, summary
from bench.turns import alternating


def scenario(rate: int = 100, seconds: int = 10, rounds: int = 3):
    """From a run's instant until its workflow runs, at a steady rate."""
    delays = {"spread": [], "together": []}
    with lab() as cluster:
        server = cluster.start()
        for instants in alternating(delays, rounds):
            delays[instants].append(steady(cluster, server, rate=rate, seconds=seconds, spread=instants == "spread"))
    return [{"instants": instants, **summary(each, p99_ms=20)} for instants, each in delays.items()]
