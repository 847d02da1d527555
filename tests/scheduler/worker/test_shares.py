"""How a worker divides its slots and its memory among holders."""

import asyncio
import itertools
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from structlog.testing import capture_logs

from scheduler.admission import terms
from scheduler.errors import Unavailable
from scheduler.worker import claimer, outlook, shares
from scheduler.writes import DONE, READY, Entry, Write
from tests.support.holder import RESULT, crash, holder
from tests.support.waiting import soon

MB = 10**6


def job_of(subject, name, size=2, priority=0, **facts):
    entry = Entry("job.created", facts, '"' + "-" * (size - 2) + '"')
    write = Write(f"job:{subject}-{name}", [entry], READY, after_seq=0, subject=subject)
    if priority:
        terms.prioritize(write, priority)
    return write


def jobs_of(subject, count, **options):
    return [job_of(subject, number, **options) for number in range(count)]


def held(owner):
    return [budget.usage().holders for budget in owner.worker.budgets]


async def fill(owner):
    while await owner.worker.claim() == 0:
        pass
    return held(owner)[0]


async def test_a_holder_that_hangs_leaves_slots_for_others_whether_they_are_born_claimed_or_claimed_later(
    world, monkeypatch
):
    monkeypatch.setattr(outlook, "_SHORTEST_LIFE_SECONDS", 0)
    monkeypatch.setattr(outlook, "_LIFE_PER_COST", 0)
    a = await holder(world, slots=100)
    await a.log.append(*jobs_of("hog", 600, priority=10))
    assert await fill(a) == {"hog": 72}
    assert not await a.worker.open(job_of("hog", "new"), a.hold, a.log.append)
    assert await a.worker.open(job_of("greeting", "new"), a.hold, a.log.append)
    await a.log.append(job_of("tick", "due", priority=-10))
    assert await fill(a) == {"hog": 72, "greeting": 1, "tick": 1}


async def test_backlogs_get_equal_shares_however_old_they_are(world):
    a = await holder(world, slots=100)
    for subject in "abc":
        await a.log.append(*jobs_of(subject, 300))
    assert set((await fill(a)).values()) <= {25, 26}


async def test_holders_take_turns_at_the_only_slot(world):
    order = []

    async def finish(lease, history):
        order.append(history[0].subject)
        await lease.append([RESULT], DONE)

    peer = await world.peer()
    for subject in "ab":
        await peer.log.append(*jobs_of(subject, 3))
    world.run(*peer.worker(finish, slots=1).loops)
    await soon(lambda: world.sql.fetchval("select not exists (select from onceward.tasks)"))
    assert "".join(order) == "ababab"


@pytest.mark.parametrize("fails", [False, True])
async def test_a_backlog_is_claimed_on_while_the_next_look_is_under_way_which_then_finds_a_newcomer(
    world, monkeypatch, fails
):
    async def read(*arguments, **options):
        if next(looks) == 1:
            await third_batch.wait()
            await peer.log.append(job_of("newcomer", 0))
            if fails:
                raise Unavailable
        return await real_read(*arguments, **options)

    async def finish(lease, history):
        order.append(history[0].subject)
        if len(order) > 20:
            third_batch.set()
        await lease.append([RESULT], DONE)

    order, looks, third_batch, real_read = [], itertools.count(), asyncio.Event(), outlook.Outlook.read
    monkeypatch.setattr(outlook.Outlook, "read", read)
    monkeypatch.setattr(outlook, "_SHORTEST_LIFE_SECONDS", 0)
    monkeypatch.setattr(outlook, "_LIFE_PER_COST", 0)
    monkeypatch.setattr(shares, "CLAIM_BATCH", 10)
    peer = await world.peer()
    await peer.log.append(*jobs_of("hog", 200))
    world.run(*peer.worker(finish, slots=100).loops)
    await soon(lambda: world.sql.fetchval("select not exists (select from onceward.tasks)"))
    assert Counter(order) == {"hog": 200, "newcomer": 1}


async def test_a_look_that_ends_while_a_suspect_is_tried_does_not_upset_that_pass(world, monkeypatch):
    async def read(*arguments, **options):
        if len(outlooks) == 1:
            outlooks[0].suspect_due_at = 0
            await trying.wait()
            outlooks.append(outlook.Outlook())  # as if other instances had taken the rest
            looked.set()
        else:
            outlooks.append(await real_read(*arguments, **options))
        return outlooks[-1]

    async def claim_suspect(*_, **__):
        trying.set()
        await looked.wait()
        return []

    async def finish(lease, history):
        await lease.append([RESULT], DONE)

    outlooks, trying, looked, real_read = [], asyncio.Event(), asyncio.Event(), outlook.Outlook.read
    monkeypatch.setattr(outlook.Outlook, "read", read)
    monkeypatch.setattr(claimer, "claim_suspect", claim_suspect)
    monkeypatch.setattr(outlook, "_SHORTEST_LIFE_SECONDS", 0)
    monkeypatch.setattr(outlook, "_LIFE_PER_COST", 0)
    monkeypatch.setattr(shares, "CLAIM_BATCH", 10)
    peer = await world.peer()
    await peer.log.append(*jobs_of("hog", 200))
    with capture_logs() as lines:
        world.run(*peer.worker(finish, slots=100).loops)
        await soon(lambda: world.sql.fetchval("select not exists (select from onceward.tasks)"))
    assert looked.is_set()
    assert [line for line in lines if line["log_level"] == "error"] == []


async def test_the_parts_of_one_workflow_have_shares_of_their_own_and_leave_room_for_other_workflows(world):
    a = await holder(world, slots=100)
    await a.log.append(*(job_of("urls", number, holder=f"urls/host-{number}") for number in range(150)))
    assert Counter((await fill(a)).values()) == {1: 90}
    assert await a.worker.open(job_of("greeting", "new"), a.hold, a.log.append)


async def test_large_tasks_are_claimed_only_while_they_fit_in_memory(world):
    a = await holder(world, slots=100, memory=4 * MB)
    await a.log.append(*jobs_of("large", 8, size=MB), *jobs_of("inline", 1, size=100_000))
    await a.worker.claim()
    assert await fill(a) == {"large": 3, "inline": 1}
    assert not await a.worker.open(job_of("large", "new", MB), a.hold, a.log.append)
    assert await a.worker.open(job_of("greeting", "new"), a.hold, a.log.append)


async def test_a_takeover_holds_no_more_memory_than_the_owner_did(world):
    dead, heir = [await holder(world, name, slots=100, memory=4 * MB) for name in ("dead", "heir")]
    await dead.log.append(*jobs_of("large", 8, size=MB))
    await fill(dead)
    await crash(world, heir)
    await fill(heir)
    assert held(heir) == held(dead)


async def test_a_task_larger_than_the_budget_runs_and_keeps_no_small_one_out(world):
    a = await holder(world, slots=100, memory=2 * MB)
    await a.log.append(*jobs_of("huge", 2, size=3 * MB))
    assert await fill(a) == {"huge": 1}
    await a.log.append(job_of("small", 0), job_of("also huge", 0, size=3 * MB))
    assert await fill(a) == {"huge": 1, "small": 1}


async def test_a_task_that_grows_is_charged_until_it_ends(world):
    a = await holder(world, slots=100, memory=MB)
    await a.log.append(job_of("w", 0))
    (lease,) = await a.claim()
    await lease.append([Entry("job.result", data=f'"{"-" * MB}"')])
    await a.log.append(job_of("w", 1))
    assert await a.claim() == []
    a.let_go.set()
    await a.until_idle()
    assert held(a) == [{}, {}]


async def test_tasks_that_wake_together_stay_within_the_slots(world):
    alarm, running, most = asyncio.Event(), set(), 0

    async def nap(lease, history):
        nonlocal most
        async with lease.idle():
            await alarm.wait()
        running.add(lease)
        most = max(most, len(running))
        await lease.append([RESULT], DONE)
        running.remove(lease)

    peer = await world.peer()
    await peer.log.append(*jobs_of("w", 40))
    world.run(*peer.worker(nap, slots=5).loops)
    await soon(lambda: world.sql.fetchval("select every(state = 'running') from onceward.tasks"))
    alarm.set()
    await soon(lambda: world.sql.fetchval("select not exists (select from onceward.tasks)"))
    assert most == 4  # one is kept for other holders


async def test_a_stop_ends_the_wait_for_a_slot(world):
    a = await holder(world, slots=1)
    await a.log.append(*jobs_of("w", 2))
    (first,) = await a.claim()
    first.allotment.lend_slot()
    await a.claim()
    waiting = asyncio.create_task(first.allotment.take_slot())
    stopping = asyncio.create_task(a.worker.stop(60))
    await waiting
    assert not stopping.done()
    a.let_go.set()
    await stopping
    assert held(a) == [{}]


async def test_a_task_that_leaves_memory_does_not_sleep_through_a_signal_that_it_had_not_read(world):
    a = await holder(world)
    await a.log.append(*jobs_of("w", 2))
    leases = await a.claim()
    await a.log.append(Write.signal("job:w-1", Entry("job.signal")))
    for lease in leases:
        await lease.release_until(datetime.now(UTC) + timedelta(hours=1))
    assert [lease.stream for lease in await a.claim()] == ["job:w-1"]
