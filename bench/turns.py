"""Contenders take turns, and nothing that one has left undone runs during the next one's."""

from rich.progress import track

from bench.figures import Figure
from bench.processes import wait_until_quiet
from tests.support.postgres import query


def progress(steps, doing):
    """The bar is drawn between steps only, so that it disturbs no measurement."""
    return track(steps, doing, transient=True, auto_refresh=False)


def alternating(contenders, rounds):
    """Every second round is in reverse, so that drift favours nobody."""
    order = list(contenders)
    return progress([each for number in range(rounds) for each in order[:: (-1) ** number]], "Taking turns")


def take_turns(contenders, *, rounds, seconds, **size):
    """Each contender's loads by its name, after a warm-up that does not count."""
    loads = {contender.name: [] for contender in contenders}
    for contender in progress(contenders, "Warming up"):
        contender.counted(seconds=seconds * contender.warm_up, **size)
        settle(contender)
    for contender in alternating(contenders, rounds):
        loads[contender.name].append(contender.counted(seconds=seconds, **size))
        settle(contender)
    return loads


def settle(contender):
    """Does now what autovacuum would do during another's turn."""
    wait_until_quiet(*contender.pids)
    if contender.database_url:
        query(contender.database_url, "vacuum analyze")


def load_rows(loads):
    return [
        {
            "contender": name,
            "per second": Figure([load.rate for load in each]),
            "median ms": Figure([load.median_ms for load in each]),
            "p99 ms": Figure([load.p99_ms for load in each]),
            "counted": sum(len(load.answers) for load in each),
            "not counted": sum(load.sent - len(load.answers) for load in each),
        }
        for name, each in loads.items()
    ]


def per_round(loads, figure):
    return {name: [getattr(load, figure) for load in each] for name, each in loads.items()}
