from bench.workloads import TEN_NODES


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """Ten nodes that price an order, beside n8n."""
    targets = {"n8n": {"at_least": 15}}
    return stage.race(TEN_NODES, targets, seconds=seconds, rounds=rounds, callers=callers)
