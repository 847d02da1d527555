"""A long queue costs nothing: each step reads a few rows, whatever the planner's statistics say."""

import pytest

from scheduler.admission import Overlap
from scheduler.log import Transaction
from scheduler.worker.capacity import bytes_of
from scheduler.writes import DONE, Entry, Write

FAKES_ROWS = True
BLOCKED = 100_000

ROWS_READ = """
select sum(pg_stat_get_xact_tuples_returned(oid))::bigint from pg_class where relnamespace = 'onceward'::regnamespace
"""
# With keys, each has one task that holds its permit and one that waits. Triggers are off, as there are no events.
FILL = """
set local session_replication_role = replica;
insert into onceward.tasks (stream, state, epoch)
select 'job:' || n, case when n <= {holders} then 'waiting' else 'blocked' end, 0 from generate_series(1, {total}) n;
insert into onceward.tickets (stream, gate, key, position, held, replaces)
select 'job:' || n, 'g', (n % {holders})::text, n, n <= {holders}, false from generate_series(1, {total}) n;
insert into onceward.nudges (gate, key) select 'paused', '' from generate_series(1, 20000);
insert into onceward.gates (name, paused) values ('paused', true);
"""


async def hand_on(desk, holder):
    """Everything between the end of one task and the start of the next, with others' work in between."""
    async with desk.database.transaction() as session:
        transaction = Transaction(session, "desk")
        before = await session._connection.fetchval(ROWS_READ)
        await transaction.append(
            Write(f"job:{holder}", [Entry("job.done")], DONE, needs_task=True),
            desk.job(f"free{holder}"),
            desk.blocked(f"other{holder}", gate="h", overlap=Overlap("skip", str(holder))),
        )
        gates = [name for name, _ in await session.fetch("admission.nudged_gates", "", 50)]
        admitted = await session.fetch("admission.admit", gates, 100)
        await session.fetch("tasks.find_demand", "job", True, [], 0, 200)
        assert await session.fetch("tasks.claim_shares", "job", 0, [(None, "", 0, 200, 10**9, False)], 0, "desk", 600)
        return {row["stream"] for row in admitted}, await session._connection.fetchval(ROWS_READ) - before


@pytest.mark.parametrize("keys", [1, BLOCKED])
async def test_handing_on_a_permit_reads_few_rows(desk, keys):
    await desk.limit(concurrency=1, per_key=keys > 1, rate_limit=10, rate_seconds=1)
    await desk.add("early", gate="h")  # plans are made while the tables are empty
    await desk.through()
    async with desk.database.transaction(slow=True) as session:
        await session.run_script(FILL.format(holders=keys, total=keys + BLOCKED))
    admitted, rows_read = await hand_on(desk, 1)
    assert admitted == {f"job:{keys + 1}", "job:other1"}
    assert 0 < rows_read < 200
    await desk.sql("analyze")
    admitted, rows_read = await hand_on(desk, 2)
    assert admitted == {f"job:{keys + 2}", "job:other2"}
    assert 0 < rows_read < 200


async def test_a_plan_that_is_kept_from_when_the_tables_were_empty_reads_few_rows(desk):
    """Postgres keeps one of its own accord when a commit has many gates."""
    await desk.sql("vacuum analyze")
    async with desk.database.transaction() as session:
        await session.run_script("set local plan_cache_mode = force_generic_plan")
        await session.fetch("admission.admit", ["g"], 100)
        await Transaction(session, "desk").append(*map(desk.job, range(500)), desk.blocked("next"))
        before = await session._connection.fetchval(ROWS_READ)
        [admitted] = await session.fetch("admission.admit", ["g"], 100)
        assert await session._connection.fetchval(ROWS_READ) - before < 200
    assert (admitted["stream"], admitted["holder"]) == ("job:next", "")
    assert admitted["bytes"] == bytes_of(await desk.log.read("job:next"))
