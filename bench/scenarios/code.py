from bench.workloads import CODE


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """The greeting from a Code node, beside n8n."""
    targets = {"n8n": {"at_least": 15}}
    return stage.race(CODE, targets, seconds=seconds, rounds=rounds, callers=callers)
