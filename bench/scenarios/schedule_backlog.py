import time

from bench.figures import Figure, ratio
from bench.lab import lab
from bench.processes import cpu_seconds
from bench.schedules import steady, summary
from bench.turns import progress
from tests.support.backlog import BACKLOG

_BACKENDS = "select pid from pg_stat_activity where datname = current_database() and backend_type = 'client backend'"


def scenario(few: int = 1000, many: int = 1_000_000, rate: int = 100, seconds: int = 7, rounds: int = 3):
    """Idle load and start delay, with few and with many schedules stored and as many executions waiting."""
    small, large = (measure(stored, rate, seconds, rounds) for stored in (few, many))
    # "The same" leaves room for the noise of two separate runs.
    compared = ("idle % of a core", "median ms", "p99 ms")
    ratios = {f"of {key}": ratio(large[key].values, small[key].values, at_most=1.5) for key in compared}
    return [small, large, {"ratio": "many to few", **ratios}]


def measure(stored, rate, seconds, rounds):
    idle, delays = [], []
    with lab() as cluster:
        for statement in (BACKLOG.format(count=stored), "vacuum analyze", "checkpoint"):
            cluster.execute(statement)
        server = cluster.start()
        for _ in progress(range(rounds), f"With {stored:,} stored"):
            time.sleep(2)
            pids = server.process.pid, *cluster.column(_BACKENDS)
            before = cpu_seconds(*pids)
            time.sleep(seconds)
            idle.append(100 * (cpu_seconds(*pids) - before) / seconds)
            delays.append(steady(cluster, server, rate=rate, seconds=seconds, spread=True))
    return {"stored": stored, "idle % of a core": Figure(idle), **summary(delays, p99_ms=20)}
