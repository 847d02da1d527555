import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import workloads
from bench.backlog import onceward_backlog
from bench.contenders import onceward
from bench.figures import Figure, ratio
from bench.revisions import check_out, cluster_from
from bench.turns import alternating, per_round, take_turns
from bench.upstream import upstream
from tests.support.cluster import ROOT

_CALLERS = 64
_DRAIN_CUT_OFF = 150


def scenario(stage, revision: str = "357cffe", seconds: int = 1, rounds: int = 15, executions: int = 10_000):
    """This code's rates beside those of a git revision, by default release 0.1.0. Short turns leave less to drift."""
    with tempfile.TemporaryDirectory(prefix="onceward-bench-") as folder, upstream() as (upstream_url, _):
        roots = [ROOT, check_out(revision, Path(folder) / "revision")]
        served = (workloads.GREETING, workloads.EXPRESSION, workloads.CODE, workloads.TEN_NODES)
        races = {each.name: (each, _CALLERS) for each in (*served, workloads.http_steps(upstream_url))}
        races["one-caller"] = workloads.GREETING, 1
        rates = {name: _served(stage, roots, *race, seconds, rounds) for name, race in races.items()}
        rates["drain"] = _drained(stage, roots, executions, rounds)
    return [
        {"scenario": name, "per second": Figure(ours), f"times {revision}": ratio(ours, theirs, at_least=1)}
        for name, (ours, theirs) in rates.items()
    ]


def _served(stage, roots, workload, callers, seconds, rounds):
    with ExitStack() as stack:
        clusters = {str(root): stack.enter_context(cluster_from(stage, root)) for root in roots}
        entrants = [onceward(cluster, [cluster.start()], workload, name) for name, cluster in clusters.items()]
        contenders = [stack.enter_context(each)._replace(warm_up=2) for each in entrants]
        return per_round(take_turns(contenders, rounds=rounds, seconds=seconds, callers=callers), "rate").values()


def _drained(stage, roots, executions, rounds):
    with ExitStack() as stack:
        rates = {stack.enter_context(onceward_backlog(stage, executions, root)): [] for root in roots}
        for backlog in alternating(rates, rounds):
            count, seconds = backlog.drain(stage.postgres_url, _DRAIN_CUT_OFF)
            rates[backlog].append(count / seconds)
    return rates.values()
