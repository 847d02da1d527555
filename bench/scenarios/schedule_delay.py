from bench.lab import lab
from bench.schedules import steady


def scenario(rate: int = 100, seconds: int = 30):
    """From a run's instant until its workflow runs, at a steady rate."""
    with lab() as cluster:
        server = cluster.start()
        return [
            {"instants": name, **steady(cluster, server, name, rate=rate, seconds=seconds, spread=spread)}
            for name, spread in (("spread", True), ("together", False))
        ]
