import time

from bench.figures import Figure
from bench.lab import lab
from bench.processes import cpu_seconds
from bench.schedules import steady
from tests.support.backlog import BACKLOG

_BACKENDS = "select pid from pg_stat_activity where datname = current_database() and backend_type = 'client backend'"


def scenario(few: int = 1000, many: int = 1_000_000, rate: int = 100, seconds: int = 20):
    """Idle load and start delay, with few and with many schedules stored and as many executions waiting."""
    small, large = (measure(stored, rate, seconds) for stored in (few, many))
    # "The same" leaves room for the noise of two separate runs.
    ratios = {key: Figure([large[key] / small[key]], at_most=1.5) for key in ("idle % of a core", "median ms")}
    return [small, large, {"ratio": "many to few", **{f"of {key}": each for key, each in ratios.items()}}]


def measure(stored, rate, seconds):
    with lab() as cluster:
        for statement in (BACKLOG.format(count=stored), "vacuum analyze", "checkpoint"):
            cluster.execute(statement)
        server = cluster.start()
        time.sleep(2)
        pids = server.process.pid, *cluster.column(_BACKENDS)
        before = cpu_seconds(*pids)
        time.sleep(seconds)
        idle = 100 * (cpu_seconds(*pids) - before) / seconds
        delays = steady(cluster, server, "steady", rate=rate, seconds=seconds, spread=True)
        return {"stored": stored, "idle % of a core": idle, **delays}
