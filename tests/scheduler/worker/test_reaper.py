import asyncio

import pytest

from scheduler.worker import reaper
from tests.support.holder import Stopwatch, holder
from tests.support.scheduler import LEASE_SECONDS, claim_due, job


@pytest.fixture
def elapse(world, monkeypatch):
    stopwatch = Stopwatch(monkeypatch, reaper)

    async def elapse(seconds):
        stopwatch.seconds += seconds
        await world.advance(seconds)

    return elapse


async def test_a_dead_owners_task_is_free_a_pass_after_its_lease_ends(world, elapse):
    dead, b = await holder(world, "dead"), await holder(world, "b")
    await dead.log.append(job("x"))
    await dead.claim()
    for _ in range(4):
        assert await b.worker.reaper.one_pass() <= 0.5
        assert await b.claim() == []
        await elapse(LEASE_SECONDS / 4)
    await b.worker.reaper.one_pass()
    assert len(await b.claim()) == 1


async def test_outages_cost_a_live_owner_nothing_even_if_the_reaper_is_back_first(world, elapse):
    a, b = await holder(world, "a"), await holder(world, "b")
    await a.log.append(job("x"))
    await a.claim()
    await b.worker.reaper.one_pass()
    for _ in range(reaper.DEAD_AFTER):
        await elapse(3 * LEASE_SECONDS)
        await b.worker.reaper.one_pass()
        await elapse(LEASE_SECONDS / 4)
        await b.worker.reaper.one_pass()
        await (await holder(world, "just started")).worker.reaper.one_pass()
        await a.beat()
    assert await world.types("job:x") == ["job.created", "task.claimed"]


async def test_after_an_outage_a_dead_owners_task_is_free_within_a_lease(world, elapse):
    dead, b = await holder(world, "dead"), await holder(world, "b")
    await dead.log.append(job("x"))
    await dead.claim()
    await b.worker.reaper.one_pass()
    for seconds in (100 * LEASE_SECONDS, LEASE_SECONDS / 3, LEASE_SECONDS / 3):
        await elapse(seconds)
        await b.worker.reaper.one_pass()
    assert len(await b.claim()) == 1


async def test_a_claim_whose_answer_was_lost_is_released_before_it_counts_as_a_crash(world, elapse):
    a = await holder(world)
    await a.log.append(job("held"))
    await a.claim()
    await a.log.append(job("mislaid"))
    await claim_due(a.log, "job", "waiting", limit=1, ahead=0, lease_seconds=LEASE_SECONDS)
    await a.worker.reaper.one_pass()
    assert (await world.types("job:mislaid"))[-1] == "task.claimed"
    await elapse(0.7 * LEASE_SECONDS)
    await a.worker.reaper.one_pass()
    assert [(await world.types(f"job:{name}"))[-1] for name in ("held", "mislaid")] == ["task.claimed", "task.released"]


async def test_an_owner_gets_time_to_renew_a_lease_that_ran_out_under_another_transactions_lock(world, elapse):
    a, b, outsider = await holder(world, "a"), await holder(world, "b"), await world.connect()
    for name in ("held", "abandoned"):
        await a.log.append(job(name))
    await a.claim()
    await outsider.execute("begin; select from onceward.tasks where stream = 'job:held' for update")
    for _ in range(5):
        await b.worker.reaper.one_pass()
        await elapse(LEASE_SECONDS / 4)
    await b.worker.reaper.one_pass()
    await outsider.execute("commit")
    await b.worker.reaper.one_pass()
    assert [(await world.task(f"job:{name}"))["state"] for name in ("held", "abandoned")] == ["running", "waiting"]
    await elapse(2)
    await b.worker.reaper.one_pass()
    assert (await world.task("job:held"))["state"] == "waiting"


async def test_a_mislaid_claim_that_another_transaction_holds_keeps_no_other_from_being_released(world, elapse):
    a, outsider = await holder(world), await world.connect()
    for name in ("held", "free"):
        await a.log.append(job(name))
    await (await holder(world)).claim()  # under the same name
    await outsider.execute("begin; select from onceward.tasks where stream = 'job:held' for update")
    await elapse(0.7 * LEASE_SECONDS)
    await a.worker.reaper.one_pass()
    assert [(await world.types(f"job:{name}"))[-1] for name in ("held", "free")] == ["task.claimed", "task.released"]
    await outsider.execute("commit")


async def test_a_dead_letter_that_waits_does_not_stop_the_reaper(world, elapse, monkeypatch):
    monkeypatch.setattr(reaper, "DEAD_AFTER", 1)
    monkeypatch.setattr(reaper, "_DEAD_LETTER_SECONDS", 0)
    asked, let_go = [], asyncio.Event()

    async def dead_letter(write):
        asked.append(write.stream)
        await let_go.wait()

    dead, b = await holder(world, "dead"), await holder(world, "b", dead_letter=dead_letter)
    for name in ("first", "second"):
        await dead.log.append(job(name))
        await dead.claim()
        await elapse(2 * LEASE_SECONDS)
        assert [await b.worker.reaper.reap(), await b.worker.reaper.reap()] == [True, False]
    let_go.set()
    assert asked == ["job:first", "job:second"]
