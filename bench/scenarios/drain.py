from contextlib import ExitStack

from bench.backlog import onceward_backlog
from bench.figures import Figure, compared
from bench.peers import dbos, pgqueuer
from bench.turns import alternating

_PEERS = {"dbos": dbos.backlog, "pgqueuer": pgqueuer.backlog}


def scenario(stage, executions: int = 100_000, rounds: int = 3, cut_off: int = 150, peer_cut_off: int = 25):
    """One worker drains due one-node executions, beside DBOS's queue and PgQueuer. It is stopped at the cut-off."""
    fillers = [onceward_backlog, *(filler for name, filler in _PEERS.items() if name in stage.against)]
    with ExitStack() as stack:
        ours, *_ = backlogs = [stack.enter_context(filler(stage, executions)) for filler in fillers]
        drains = {backlog.name: [] for backlog in backlogs}
        for backlog in alternating(backlogs, rounds):
            drains[backlog.name].append(backlog.drain(stage.postgres_url, cut_off if backlog is ours else peer_cut_off))
    rates = {name: [count / seconds for count, seconds in each] for name, each in drains.items()}
    return [
        {
            "contender": name,
            "per second": Figure(rates[name]),
            f"counted, of {executions:,}": Figure([count for count, _ in each]),
            "seconds": Figure([seconds for _, seconds in each]),
        }
        for name, each in drains.items()
    ] + compared("times its rate", rates, {"DBOS": {"at_least": 10}})
