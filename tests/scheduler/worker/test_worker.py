import asyncio
import json
import time

import pytest

from scheduler.errors import Stale
from scheduler.worker.lease import confirm_ownership
from scheduler.writes import DONE, Entry, Move, Write
from tests.support.holder import RESULT, crash, holder
from tests.support.scheduler import LEASE_SECONDS, job
from tests.support.waiting import soon

SIGNAL = Entry("job.signal")


async def test_racing_instances_claim_each_task_once(world):
    holders = [await holder(world, name, slots=27) for name in "abc"]
    await asyncio.gather(*(holders[0].log.append(job(number)) for number in range(60)))
    claimed = await asyncio.gather(*(each.claim() for each in holders))
    assert sorted(lease.stream for leases in claimed for lease in leases) == sorted(f"job:{n}" for n in range(60))


async def test_a_claim_passes_over_a_locked_task(world):
    a, locker = await holder(world), await world.connect()
    await a.log.append(job("locked"), job("free"))
    async with locker.transaction():
        await locker.execute("select from onceward.tasks where stream = 'job:locked' for update")
        assert [lease.stream for lease in await a.claim()] == ["job:free"]


async def test_a_timed_task_is_claimed_only_once_it_is_due(world):
    a = await holder(world)
    await a.log.append(job("x", Move("waiting", after=3600)))
    assert await a.claim() == []
    await world.advance(3600)
    assert len(await a.claim()) == 1


async def test_a_task_that_only_waits_lends_its_slot(world):
    a = await holder(world, slots=1)
    await a.log.append(job(1), job(2))
    (lease,) = await a.claim()
    assert await a.claim() == []
    async with lease.idle():
        assert len(await a.claim()) == 1
        a.leases[-1].allotment.lend_slot()


async def test_a_stale_owners_append_is_refused(world):
    a, b = await holder(world, "a"), await holder(world, "b")
    await a.log.append(job("x"))
    (old,) = await a.claim()
    await crash(world, b)
    with pytest.raises(Stale):
        await old.append([RESULT])
    (new,) = await b.claim()
    old.seq = new.seq  # even knowing where the stream ends does not help it
    with pytest.raises(Stale):
        await old.append([RESULT])
    await new.append([RESULT], DONE)
    assert (old.epoch, new.epoch) == (1, 2)
    assert await world.types("job:x") == ["job.created", "task.claimed", "task.expired", "task.claimed", "job.result"]


async def test_heartbeats_keep_a_task_for_many_lease_lengths(world):
    a, b = await holder(world, "a"), await holder(world, "b")
    await a.log.append(job("x"))
    await a.claim()
    for _ in range(6):
        await world.advance(LEASE_SECONDS / 2)
        await a.beat()
        await b.worker.reaper.reap()
        assert await b.claim() == []
    assert await world.types("job:x") == ["job.created", "task.claimed"]


async def test_an_owner_stops_working_when_its_heartbeat_finds_the_task_gone(world):
    a, b = await holder(world, "a"), await holder(world, "b")
    await a.log.append(job("x"))
    leases = await a.claim()
    await crash(world, b)
    await b.claim()
    due_at = (await world.task("job:x"))["due_at"]
    await a.beat()
    await asyncio.sleep(0)
    assert a.interrupted == leases
    assert (await world.task("job:x"))["due_at"] == due_at


@pytest.mark.parametrize("taken", [False, True])
async def test_a_call_waits_while_the_lease_is_in_doubt_and_is_made_only_if_it_is_renewed(world, taken):
    calls, about_to_call = [], asyncio.Event()

    async def call(lease, history):
        lease.trusted_until = time.monotonic()
        about_to_call.set()
        await confirm_ownership()
        calls.append(lease.stream)
        await lease.append([RESULT], DONE)

    async def is_over():
        return worker.slots_in_use == 0

    peer = await world.peer()
    worker = peer.worker(call)
    await peer.log.append(job("x"))
    await worker.claim()
    await about_to_call.wait()
    assert calls == []
    if taken:
        await crash(world, await holder(world, "b"))
    worker.apply_renewal(await worker.renew(peer.database))
    await soon(is_over)
    assert calls == ([] if taken else ["job:x"])


async def test_a_lease_is_trusted_for_less_than_its_length_from_before_it_was_asked_for(world):
    a = await holder(world)
    await a.log.append(job("x"))
    (lease,) = await a.claim()
    assert time.monotonic() < lease.trusted_until < time.monotonic() + 0.85 * LEASE_SECONDS
    before, renewal = lease.trusted_until, await a.worker.renew(a.log.database)
    a.worker.apply_renewal(
        renewal._replace(asked_at=renewal.asked_at - LEASE_SECONDS)
    )  # an answer that was long on its way
    assert lease.trusted_until == before
    a.worker.apply_renewal(renewal)
    assert lease.trusted_until > before


async def test_a_locked_task_is_not_trusted_any_longer_and_holds_up_no_other(world):
    a, locker = await holder(world), await world.connect()
    await a.log.append(job("locked"), job("free"))
    trusted = {lease: lease.trusted_until for lease in await a.claim()}
    await world.advance(LEASE_SECONDS / 2)
    async with locker.transaction():
        await locker.execute("select from onceward.tasks where stream = 'job:locked' for update")
        renewal = await a.worker.renew(a.log.database)
    a.worker.apply_renewal(renewal)
    await asyncio.sleep(0)
    assert [lease.stream for lease, before in trusted.items() if lease.trusted_until > before] == ["job:free"]
    assert (renewal.is_complete, a.interrupted) == (False, [])


async def test_a_late_answer_to_a_first_claim_leaves_a_second_one_alone(world):
    a = await holder(world)

    async def commit_and_be_overtaken(write):
        await a.log.append(write)
        await crash(world, a)
        await a.claim()

    await a.worker.open(job("x"), pytest.fail, commit_and_be_overtaken)
    await asyncio.sleep(0)
    assert ([lease.epoch for lease in a.leases], a.interrupted, a.worker.slots_in_use) == ([2], [], 1)


@pytest.mark.parametrize("move", [DONE, Move("waiting")])
async def test_finishing_and_parking_meet_a_signal_that_got_there_first(world, move):
    a = await holder(world)
    await a.log.append(job("x"))
    (lease,) = await a.claim()
    await (await world.peer("b")).log.append(Write.signal("job:x", SIGNAL))
    assert [event.type for event in await lease.append([RESULT], move)] == ["job.signal"]
    assert (await world.task("job:x"))["state"] == "running"
    assert await lease.append([RESULT], move) == []
    assert not lease.held


async def test_a_signal_wakes_a_parked_task(world):
    a = await holder(world)
    await a.log.append(job("x", Move("waiting")))
    assert await a.claim() == []
    await a.log.append(Write.signal("job:x", SIGNAL))
    assert len(await a.claim()) == 1


async def test_a_heartbeat_finds_a_signal_whose_hint_was_lost(world):
    a, noticed = await holder(world), []
    await a.log.append(job("x"))
    (lease,) = await a.claim()
    lease.signalled.on_set(lambda: noticed.append(True))
    await a.beat()
    await (await world.peer("b")).log.append(Write.signal("job:x", SIGNAL))
    assert not noticed
    await a.beat()
    assert noticed


async def test_a_handler_that_raises_counts_as_a_crash_and_leaves_its_reason(world):
    async def fail(lease, history):
        raise ValueError("bad \0 value")

    peer = await world.peer()
    await peer.log.append(job("x"))
    await peer.worker(fail).claim()
    await soon(lambda: world.sql.fetchval("select true from onceward.events where type = 'task.failed'"))
    failed = (await peer.log.read("job:x"))[-1]
    assert (failed.facts["error"], json.loads(failed.data)) == ("ValueError", {"message": "bad \0 value"})
    assert (await world.task("job:x"))["state"] == "waiting"


async def test_stopping_lets_handlers_return_and_releases_their_tasks(world):
    async def return_when_asked(lease, history):
        asked = asyncio.Event()
        lease.stopping.on_set(asked.set)
        await asked.wait()
        await lease.append([RESULT])

    peer = await world.peer()
    worker = peer.worker(return_when_asked)
    await peer.log.append(job("x"))
    await worker.claim()
    await asyncio.sleep(0)
    await worker.stop(60)
    await worker.claim()
    assert await world.types("job:x") == ["job.created", "task.claimed", "job.result", "task.released"]


async def test_stopping_cuts_off_a_handler_that_outlasts_the_grace_period(world):
    a, b = await holder(world, "a"), await holder(world, "b")
    await a.log.append(job("x"))
    leases = await a.claim()
    await a.worker.stop(0)
    assert a.interrupted == leases
    assert len(await b.claim()) == 1


async def test_a_crowd_is_claimed_further_ahead_than_a_few(world):
    async def hold(lease, history):
        await asyncio.Event().wait()

    await world.sql.execute("create or replace function onceward.now() returns timestamptz return 'epoch'::timestamptz")
    peer, later = await world.peer(), Move("waiting", after=1.2)
    worker = peer.worker(hold, ahead=1)
    await peer.log.append(job("first", later))
    await worker.claim()
    assert worker.slots_in_use == 0
    await peer.log.append(*(job(number, later) for number in range(600)))
    await worker.claim()
    assert worker.slots_in_use == 8  # as many of the ten as one holder may have
