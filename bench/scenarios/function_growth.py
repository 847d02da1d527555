from bench import processes
from bench.figures import Figure
from bench.function_worker import worker_for
from bench.lab import lab
from bench.turns import progress

_SECONDS_OF_STEPS = """
    select extract(epoch from max(at) - min(at))::float8 from onceward.events
    where stream = $1 and type = 'step.finished' and facts ->> 'kind' = 'step'
"""


def scenario(steps: int = 1000, rounds: int = 3):
    """What a function of so many steps costs, with one replay of them all, beside one with ten times as many."""
    with lab() as cluster, worker_for(server := cluster.start()) as worker:
        turns = [measure(cluster, server, worker, each) for each in progress([steps, 10 * steps] * rounds, "steps")]
    small, large = turns[::2], turns[1::2]
    rows = [
        {"steps": f"{count:,}", **{key: Figure([each[key] for each in measured]) for key in measured[0]}}
        for count, measured in ((steps, small), (10 * steps, large))
    ]
    ratios = {key: Figure([b[key] / a[key] for a, b in zip(small, large, strict=True)], at_most=10) for key in small[0]}
    return [*rows, {"ten times the steps": "cost so many times", **ratios}]


def measure(cluster, server, worker, count):
    before = [processes.cpu_seconds(pid) for pid in (server.process.pid, worker)]
    execution_id = server.begin("many_steps", count)
    while (reply := server.api("GET", f"/executions/{execution_id}/result?wait=20")).status == 202:
        pass
    if reply.json.get("result") != sum(range(count)):
        raise SystemExit(f"a wrong answer: {reply.body[:200]}")
    spent = [processes.cpu_seconds(pid) - was for pid, was in zip((server.process.pid, worker), before, strict=True)]
    (seconds,) = cluster.column(_SECONDS_OF_STEPS, f"execution:{execution_id}")
    return {"s": seconds, "server CPU s": spent[0], "worker CPU s": spent[1]}
