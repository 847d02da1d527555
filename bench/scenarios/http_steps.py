from contextlib import ExitStack

from bench.contenders import onceward
from bench.figures import compared
from bench.peers import dbos
from bench.turns import load_rows, per_round, take_turns
from bench.upstream import upstream
from bench.workloads import http_steps


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """Three HTTP calls in a row, each recorded before the next, beside DBOS."""
    with upstream() as (url, calls_of), stage.cluster() as cluster, ExitStack() as stack:
        workload = http_steps(url)
        entrants = [onceward(cluster, [cluster.start()], workload)]
        entrants += [dbos.serving(stage, workload, url)] if "dbos" in stage.against else []
        contenders = [stack.enter_context(each) for each in entrants]
        loads = take_turns(contenders, rounds=rounds, seconds=seconds, callers=callers)
        calls = calls_of()
    for each in loads.values():
        each[:] = [load._replace(answers=[a for a in load.answers if calls.get(a.name) == 3]) for load in each]
    return load_rows(loads) + compared("times its rate", per_round(loads, "rate"), {"DBOS": {"at_least": 4}})
