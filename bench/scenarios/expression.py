from bench.workloads import EXPRESSION


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """The greeting from an expression that needs the sandbox, beside n8n."""
    targets = {"n8n": {"at_least": 15}}
    return stage.race(EXPRESSION, targets, seconds=seconds, rounds=rounds, callers=callers)
