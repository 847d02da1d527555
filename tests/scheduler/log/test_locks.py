"""Another transaction holds a lock. Only the appends that need it wait, and none fails."""

import asyncio
import uuid

import pytest
from msgspec.structs import replace

from scheduler.database import Database
from scheduler.errors import Duplicate, Unavailable
from scheduler.log import Log, lock_waits
from scheduler.log.actors import acting_as
from scheduler.wakeups import Wakeups
from scheduler.worker import Worker
from scheduler.writes import DONE, READY, Entry, Guard, Move, Statement, Write
from tests.support.scheduler import job, note, until_waiting_for_locks
from tests.support.waiting import DEADLINE_SECONDS

CROWD = 30  # more than the pool has connections
SET_ASIDE = """insert into onceward.events (at, instance, stream, seq, type, version, progress, facts, data, dedup_key)
               select now(), '', 'note:held' || n, 1, 'noted', 1, false, '{}', '{}', 'key' || n
               from generate_series(0, 99) n"""


def execution(number):
    facts = {"workflow_id": "w", "version_id": str(uuid.uuid4()), "mode": "manual"}
    return Write(f"execution:{number}", [Entry("execution.created", facts)], READY, after_seq=0)


def ended(stream):
    return Write(stream, [Entry("execution.finished", {"status": "success"})], DONE, needs_task=True)


def advisory(name):
    return f"select pg_advisory_xact_lock(hashtextextended('{name}', 0))"


def beating(number):
    return note(number, companion=Statement("instances.leave", ["held"]))


KINDS = {
    "a task's row": ("select from onceward.tasks for update", lambda n: Write.signal(f"execution:{n}", Entry("x"))),
    "one task's row": ("select from onceward.tasks for share", lambda _: Write.signal("execution:0", Entry("x"))),
    "an execution's row": ("select from onceward.executions for update", lambda n: ended(f"execution:{n}")),
    "a definition": (advisory("note:definition"), lambda n: job(n, guard=Guard("note:definition", 0))),
    "a stream": (advisory("note:one"), lambda _: note("one")),
    "a gate": (advisory("overlap:g"), lambda n: job(n, alone_at="overlap:g")),
    "a dedup key": (SET_ASIDE, lambda n: job(n, dedup_key=f"key{n}")),
    "a new stream": (SET_ASIDE, lambda n: note(f"held{n}", after_seq=0)),
    "a companion's row": ("select from onceward.instances for update", beating),
}


@pytest.fixture
async def log(migrated_url):
    async with Database(migrated_url, pool_size=3) as database:
        yield Log(database, Wakeups(database, "a"), "a")


@pytest.mark.parametrize(("hold", "write"), KINDS.values(), ids=KINDS)
async def test_only_the_appends_that_need_a_lock_wait_for_it(storage, log, hold, write):
    await asyncio.gather(*(log.append(execution(n)) for n in range(CROWD)))
    await storage.connection.execute("insert into onceward.instances values ('held', '', '', now())")
    await storage.connection.execute(f"begin; {hold}")
    needing, others = [], []
    for n in range(CROWD):
        needing.append(asyncio.ensure_future(log.append(write(n), retry_seconds=0)))
        others.append(asyncio.ensure_future(log.append(job(f"beside{n}"), retry_seconds=0)))
    async with asyncio.timeout(DEADLINE_SECONDS):
        await asyncio.gather(*others)
        await until_waiting_for_locks(CROWD)
        await log.append(job("later"))
        assert len(await log.read("job:later")) == 1
        assert not any(each.done() for each in needing)
        assert [budget.used for budget in log.budgets] == [0] * len(log.budgets)
        await storage.connection.execute("rollback")
        await asyncio.gather(*needing)
    assert await storage.connection.fetchval("select count(*) from onceward.events") == 3 * CROWD + 1


@pytest.mark.parametrize("state", ["waiting", "suspect"])
async def test_a_claim_passes_over_an_execution_whose_row_is_held(storage, log, state):
    async def hold(*_):
        await asyncio.Event().wait()

    for number in (1, 2):
        await log.append(replace(execution(number), move=Move(state, after=0)))
    worker = Worker(log, Wakeups(log.database, "a"), "execution", hold, slots=10, lease_seconds=600)
    await storage.connection.execute("begin; select from onceward.executions where id = 1 for update")
    await worker.claim()
    running = await storage.connection.fetch("select stream from onceward.tasks where state = 'running'")
    assert [row["stream"] for row in running] == ["execution:2"]
    await worker.stop(0)


async def test_an_append_that_waits_keeps_none_of_its_other_locks(world, log):
    await log.append(job("held"))
    await world.sql.execute("begin; select from onceward.tasks for update")
    both = asyncio.ensure_future(log.append(note("shared", "late"), Write.signal("job:held", Entry("x"))))
    await until_waiting_for_locks(1)
    await asyncio.wait_for(log.append(note("shared", "early")), DEADLINE_SECONDS)
    await world.sql.execute("commit")
    await both
    assert await world.types("note:shared") == ["early", "late"]


async def test_the_verdict_comes_once_the_lock_is_free(world, log):
    await world.sql.execute(f"begin; {SET_ASIDE}")
    repeat = asyncio.ensure_future(log.append(job("repeat", dedup_key="key7")))
    await until_waiting_for_locks(1)
    await world.sql.execute("commit")
    with pytest.raises(Duplicate, match="note:held7"):
        await repeat


async def test_a_caller_is_not_kept_for_ever_but_an_owner_is(world, log, monkeypatch):
    monkeypatch.setattr(lock_waits, "_PATIENCE_SECONDS", 0.1)
    await world.sql.execute(f"begin; {advisory('note:x')}")
    owners = asyncio.ensure_future(log.append(note("x", "kept")))
    with pytest.raises(Unavailable, match="holds a lock"):
        await log.append(note("x", "given up"), retry_seconds=0)
    await world.sql.execute("commit")
    await owners
    assert await world.types("note:x") == ["kept"]


async def test_edits_that_wait_for_a_lock_leave_connections_for_the_rest(world, log):
    async def edit():
        with acting_as("someone"):
            async with log.transaction() as transaction:
                await transaction.append(note("definition"))

    holder = await world.connect()
    await holder.execute(f"begin; {advisory('note:definition')}")
    edits = asyncio.gather(*(edit() for _ in range(CROWD)))
    await world.someone_is_blocked()
    await asyncio.wait_for(log.append(job("beside")), 20)  # sooner than their statements run out of time
    await holder.execute("commit")
    await edits
    assert len(await world.types("note:definition")) == CROWD
