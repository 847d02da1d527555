import asyncio
from contextvars import ContextVar

import pytest

from scheduler.errors import Duplicate, Stale
from scheduler.worker import head_start
from scheduler.worker.lease import confirm_ownership
from scheduler.writes import DONE, Move
from tests.support.holder import RESULT, Stopwatch, holder
from tests.support.scheduler import job, note
from tests.support.waiting import soon

MOVES = "select type, epoch, task_state from onceward.events where stream = 'job:x' order by seq"
COMMITS = "select count(distinct txn::text) from onceward.events"


@pytest.fixture(autouse=True)
def _no_hurry(monkeypatch):
    monkeypatch.setattr(head_start, "LONGEST_SECONDS", 3600)


async def run(owner, work, write=None):
    assert await owner.worker.open(write or job("x"), work, owner.log.append, head_start=True)
    await owner.until_idle()


async def test_quick_work_shares_the_commit_that_creates_its_task_and_logs_the_same(world):
    async def work(lease):
        seen.append(await world.types("job:x"))
        await lease.append([RESULT, RESULT], DONE)
        seen.append(await world.types("job:x"))

    seen = []
    await run(await holder(world), work)
    assert seen == [[], ["job.created", "job.result", "job.result"]]
    moves = [tuple(row) for row in await world.sql.fetch(MOVES)]
    assert moves == [("job.created", 1, "running"), ("job.result", 1, None), ("job.result", 1, "done")]
    assert await world.sql.fetchval(COMMITS) == 1
    assert await world.task("job:x") is None


async def test_a_first_append_that_keeps_the_task_shares_that_commit_too(world):
    async def work(lease):
        await lease.append([RESULT, RESULT])
        seen.extend([(await world.task("job:x"))["state"], await world.sql.fetchval(COMMITS), lease.progressed])
        await lease.append([RESULT], DONE)

    seen = []
    await run(await holder(world), work)
    assert seen == ["running", 1, True]
    moves = [tuple(row) for row in await world.sql.fetch(MOVES)]
    assert moves == [("job.created", 1, "running"), *[("job.result", 1, None)] * 2, ("job.result", 1, "done")]


async def test_work_is_in_the_log_before_it_may_call_out(world):
    async def work(lease):
        await confirm_ownership()
        seen.extend(await world.types("job:x"))

    seen = []
    await run(await holder(world), work)
    assert seen == ["job.created"]


@pytest.mark.parametrize(
    ("work", "types", "state"),
    [
        (lambda lease: lease.append([RESULT], DONE, [note("y")]), ["job.result"], None),
        (lambda lease: lease.append([RESULT], Move("waiting")), ["job.result"], "waiting"),
        (lambda lease: lease.append([RESULT], None, [note("y")]), ["job.result", "task.released"], "waiting"),
        (lambda lease: lease.append([]), ["task.released"], "waiting"),
        (lambda lease: asyncio.sleep(0), ["task.released"], "waiting"),
        (lambda lease: 1 / 0, ["task.failed"], "waiting"),
    ],
)
async def test_any_other_append_follows_the_creation(world, work, types, state):
    await run(await holder(world), work)
    assert await world.types("job:x") == ["job.created", *types]
    task = await world.task("job:x")
    assert (task and task["state"]) == state


async def test_work_that_takes_long_is_in_the_log_while_it_runs_and_keeps_its_lease(world, monkeypatch):
    monkeypatch.setattr(head_start, "LONGEST_SECONDS", 0.001)

    async def commit(write):
        await a.beat()  # which would find no task
        await a.log.append(write)

    a = await holder(world)
    await a.worker.open(job("x"), a.hold, commit, head_start=True)
    assert (await world.task("job:x"))["state"] == "running"
    assert list((await a.worker.renew(a.log.database)).leases) == a.leases
    assert await a.leases[0].append([RESULT], DONE) == []
    assert await world.types("job:x") == ["job.created", "job.result"]
    assert a.interrupted == []


async def test_work_that_ends_while_its_creation_is_under_way_is_not_lost(world, monkeypatch):
    monkeypatch.setattr(head_start, "LONGEST_SECONDS", 0.001)

    async def commit(write):
        ending = asyncio.create_task(a.leases[0].append([RESULT], DONE))
        await a.log.append(write)
        endings.append(ending)

    a, endings = await holder(world), []
    await a.worker.open(job("x"), a.hold, commit, head_start=True)
    await endings[0]
    assert await world.types("job:x") == ["job.created", "job.result"]


async def test_a_refused_creation_stops_the_work_before_it_learns_of_any_commit(world):
    async def work(lease):
        await lease.append([RESULT], DONE)
        went_on.append(lease)

    a, went_on = await holder(world), []
    await a.log.append(note("first", dedup_key="k"))
    with pytest.raises(Duplicate):
        await run(a, work, job("x", dedup_key="k"))
    await a.until_idle()
    assert (went_on, await world.types("job:x")) == ([], [])


async def test_a_refused_creation_ends_the_branches_of_the_work_too(world):
    async def work(lease):
        branches.append(asyncio.create_task(confirm_ownership()))
        await asyncio.shield(branches[0])

    a, branches = await holder(world), []
    await a.log.append(note("first", dedup_key="k"))
    with pytest.raises(Duplicate):
        await run(a, work, job("x", dedup_key="k"))
    with pytest.raises(Stale):
        await branches[0]


async def test_a_branch_of_work_that_was_called_off_creates_no_task(world):
    async def append_late(lease):
        await called_off.wait()
        await lease.append([RESULT])

    async def work(lease):
        branch.set_result(asyncio.create_task(append_late(lease)))
        await asyncio.Event().wait()

    a, called_off, branch = await holder(world), asyncio.Event(), asyncio.get_running_loop().create_future()
    opening = asyncio.create_task(run(a, work))
    appending = await branch
    opening.cancel()
    called_off.set()
    with pytest.raises(Stale):
        await appending
    assert await world.types("job:x") == []


async def test_each_head_start_has_its_own_time_and_ends_in_no_callers_context(monkeypatch):
    async def commit(write):
        committed.append((write.stream, caller.get()))

    clock, caller, committed = Stopwatch(monkeypatch, head_start), ContextVar("caller", default=None), []
    monkeypatch.setattr(head_start, "LONGEST_SECONDS", 2**-8)
    limit, (early, late) = head_start.TimeLimit(), (head_start.HeadStart(job(name), commit) for name in "ab")
    caller.set("first")
    limit.add(early)
    clock.seconds = 2**-9
    limit.add(late)
    clock.seconds = 2**-8
    await early.created
    assert late.takes([RESULT], DONE)
    clock.seconds = 2**-7
    await late.created
    assert committed == [("job:a", None), ("job:b", None)]


async def test_work_that_is_dropped_before_its_first_step_frees_its_slot(world):
    a = await holder(world)
    opening = a.worker.open(job("x"), a.hold, a.log.append, head_start=True)
    opening.send(None)
    opening.close()
    assert a.worker.slots_in_use == 1
    await soon(lambda: asyncio.sleep(0, not a.worker.slots_in_use))
    assert (a.leases, await world.types("job:x")) == ([], [])
