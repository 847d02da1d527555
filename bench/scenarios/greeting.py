from bench.workloads import GREETING


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """The greeting webhook, beside the floor and n8n."""
    targets = {"n8n": {"at_least": 35}, "floor": {"at_least": 0.6}}
    return stage.race(GREETING, targets, seconds=seconds, rounds=rounds, callers=callers)
