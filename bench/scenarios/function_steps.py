from contextlib import ExitStack

from bench.contenders import SUCCEEDED, Contender, stored_by_id
from bench.figures import compared
from bench.function_worker import worker_for
from bench.peers import dbos
from bench.turns import load_rows, per_round, take_turns
from bench.workloads import Workload

EMPTY_STEPS = Workload("function-steps", workflow=None, answer=lambda name: {"name": name})


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """A Python function of three empty steps behind a webhook, beside DBOS."""
    with stage.cluster() as cluster, worker_for(server := cluster.start()) as worker, ExitStack() as stack:
        urls, stored = [f"{server.url}/webhook/three-steps"], stored_by_id(cluster.database_url, SUCCEEDED)
        contenders = [
            Contender("Onceward", EMPTY_STEPS, urls, stored, (server.process.pid, worker), cluster.database_url)
        ]
        if "dbos" in stage.against:
            contenders.append(stack.enter_context(dbos.serving(stage, EMPTY_STEPS, path="/empty")))
        loads = take_turns(contenders, rounds=rounds, seconds=seconds, callers=callers)
    return load_rows(loads) + compared("times its rate", per_round(loads, "rate"), {"DBOS": {"at_least": 3}})
