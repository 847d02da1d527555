from bench.figures import compared
from bench.turns import load_rows, per_round, take_turns
from bench.workloads import GREETING


def scenario(stage, seconds: int = 3, rounds: int = 5):
    """One caller's wait for the greeting, beside the floor and n8n."""
    with stage.serving(GREETING) as contenders:
        loads = take_turns(contenders, rounds=rounds, seconds=seconds, callers=1)
    targets = {"n8n": {"at_most": 0.2}}
    return load_rows(loads) + compared("of its median latency", per_round(loads, "median_ms"), targets)
