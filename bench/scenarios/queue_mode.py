from bench.contenders import onceward
from bench.figures import Figure
from bench.turns import load_rows, per_round, take_turns
from bench.workloads import GREETING


def scenario(stage, seconds: int = 3, rounds: int = 3):
    """One caller's wait for the greeting, from one instance and from a webhook instance with a worker."""
    with stage.cluster() as single, stage.cluster() as split:
        split.start("--role", "worker")
        with (
            onceward(single, [single.start()], GREETING, "one instance") as direct,
            onceward(split, [split.start("--role", "webhook")], GREETING, "webhook and worker") as queued,
        ):
            loads = take_turns([direct, queued], rounds=rounds, seconds=seconds, callers=1)
    added = [slow - quick for quick, slow in zip(*per_round(loads, "median_ms").values(), strict=True)]
    return [*load_rows(loads), {"served by": queued.name, "ms added at the median": Figure(added, at_most=10)}]
