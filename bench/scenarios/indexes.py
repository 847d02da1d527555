import asyncio
import itertools
import uuid
from collections import defaultdict
from pathlib import Path
from statistics import median

import asyncpg

from bench.lab import lab
from scheduler.database import Session
from scheduler.log import batch
from scheduler.writes import DONE, Entry, Move, Write

_SEARCH_INDEXES = ("events_by_range", "events_by_time", "executions_by_standing")
_PARTIAL_INDEXES = ("events_by_schedule", "events_by_idempotency_key", "executions_of_schedule")
_CALLERS = 32
_FACTS = {"workflow_id": "hello", "version_id": str(uuid.uuid4()), "mode": "webhook", "node": "Webhook"}
_DATA = f'{{"outputs": "{"x" * 400}"}}'
_REST = [Entry("node.finished", {}, _DATA), Entry("response.sent"), Entry("execution.finished", {"status": "success"})]


def scenario(greetings: int = 256, rounds: int = 30):
    """What each index for searching costs Postgres in a greeting's two appends. Linux only."""
    variants = {"none of them": (), **{name: (name,) for name in _SEARCH_INDEXES}, "the partial ones": _PARTIAL_INDEXES}
    variants["all of them"] = _SEARCH_INDEXES + _PARTIAL_INDEXES
    with lab() as cluster:
        costs = asyncio.run(measure(cluster.database_url, variants, greetings, rounds))
    return [
        {
            "with": name,
            "CPU µs a greeting": costs[name, "cpu"],
            "of none": costs[name, "cpu"] / costs["none of them", "cpu"],
            "WAL bytes": costs[name, "wal"],
        }
        for name in variants
    ]


async def measure(url, variants, greetings, rounds):
    costs, ids = defaultdict(list), itertools.count(1)
    connection = await asyncpg.connect(url)
    session = Session(connection, None)

    async def spent():
        wal = await connection.fetchval("select (pg_current_wal_insert_lsn() - '0/0')::bigint")
        return {"cpu": cpu_microseconds(connection.get_server_pid()), "wal": wal}

    for name, kept in [*variants.items()] * rounds:
        await connection.execute("vacuum onceward.events, onceward.tasks, onceward.executions")
        await connection.execute("begin")
        for index in {*_SEARCH_INDEXES, *_PARTIAL_INDEXES} - {*kept}:
            await connection.execute(f"drop index onceward.{index}")
        await greet(session, ids)  # plans the statements
        before = await spent()
        for _ in range(greetings // _CALLERS):
            await greet(session, ids)
        for what, amount in (await spent()).items():
            costs[name, what].append((amount - before[what]) / greetings)
        await connection.execute("rollback")
    await connection.close()
    return {key: median(each) for key, each in costs.items()}


async def greet(session, ids):
    streams = [f"execution:{next(ids)}" for _ in range(_CALLERS)]
    created = [Entry("execution.created", _FACTS, _DATA)]
    for writes in (
        [Write(each, created, Move("running", after=15), after_seq=0, subject="hello") for each in streams],
        [Write(each, _REST, DONE, needs_task=True, epoch=1, after_seq=1) for each in streams],
    ):
        if refused := await batch.send(session, "bench", [batch.Append([write]) for write in writes]):
            raise SystemExit(f"the log refused {refused}")


def cpu_microseconds(pid):
    """Clock ticks would be too coarse."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1000
