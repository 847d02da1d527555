from contextlib import ExitStack

from bench.contenders import onceward
from bench.figures import ratio
from bench.turns import load_rows, per_round, progress, take_turns
from bench.workloads import GREETING
from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.writes import BLOCKED, Entry, Write
from tests.support.workflows import chain, wait, webhook

_BATCH = 1000
_LIMITS = {"no limit": {}, "concurrency 1": {"concurrency": 1}}


def scenario(stage, blocked: int = 100_000, seconds: int = 5, rounds: int = 3, callers: int = 64):
    """The greeting, without a limit and with `concurrency: 1`, with and without another workflow's backlog."""
    with stage.cluster() as empty, stage.cluster() as crowded, ExitStack() as stack:
        servers = {cluster: cluster.start() for cluster in (empty, crowded)}
        held = _fill(crowded, servers[crowded], blocked)
        contenders = [
            stack.enter_context(onceward(cluster, [servers[cluster]], GREETING, f"{name}, {place}", onceward=limits))
            for name, limits in _LIMITS.items()
            for place, cluster in (("alone", empty), ("crowded", crowded))
        ]
        loads = take_turns(contenders, rounds=rounds, seconds=seconds, callers=callers)
        still_blocked = "select count(*) from onceward.tasks where state = 'blocked' and subject = $1"
        if crowded.column(still_blocked, held) != [blocked]:
            raise SystemExit("the backlog did not stay blocked")
    rates = per_round(loads, "rate")
    return load_rows(loads) + [
        {"greeting": name, "crowded, of the rate alone": ratio(rates[f"{name}, crowded"], rates[f"{name}, alone"])}
        for name in _LIMITS
    ]


def _fill(cluster, server, count):
    """One execution holds the only permit. The others are copies of its first events, which is quicker than HTTP."""
    server.publish(chain(webhook("held", "onReceived"), wait("Hold", 86_400), onceward={"concurrency": 1}))
    holder = server.execution(server.call("held").execution_id, until=["waiting"])

    async def copy(database):
        log = Log(database, Wakeups(database, "bench"), "bench")
        history = await log.read(f"execution:{holder['id']}")
        entries = [Entry(event.type, event.facts, event.data) for event in history[:3]]
        for start in progress(range(0, count, _BATCH), "Blocking"):
            ids = await database.fetchval("executions.reserve_ids", min(_BATCH, count - start))
            await log.append(
                *(
                    Write(f"execution:{each}", entries, BLOCKED, after_seq=0, subject=holder["workflowId"])
                    for each in ids
                )
            )

    cluster.on_database(copy)
    cluster.execute("checkpoint")
    return holder["workflowId"]
