from contextlib import ExitStack

from bench.contenders import onceward
from bench.figures import compared, ratio
from bench.turns import load_rows, per_round, take_turns
from bench.workloads import TEN_NODES

_TWO = "Onceward, 2 processes"
_TARGETS_OF_TWO = {"Onceward": {"at_least": 1.3}, "n8n": {"at_least": 25}}


def scenario(stage, seconds: int = 6, rounds: int = 5, callers: int = 64):
    """Ten nodes that price an order, on one process and on two, beside n8n."""
    with ExitStack() as stack:
        entrants = stack.enter_context(stage.serving(TEN_NODES))
        if not stage.url:
            cluster = stack.enter_context(stage.cluster())
            entrants.append(stack.enter_context(onceward(cluster, [cluster.start("--processes", 2)], TEN_NODES, _TWO)))
        loads = take_turns(entrants, seconds=seconds, rounds=rounds, callers=callers)
    rates = per_round(loads, "rate")
    of_two = rates.pop(_TWO, None)
    rows = load_rows(loads) + compared("times its rate", rates, {"n8n": {"at_least": 15}})
    return rows + [
        {"two processes against": name, "times its rate": ratio(of_two, theirs, **_TARGETS_OF_TWO[name])}
        for name, theirs in rates.items()
        if of_two
    ]
