import asyncio
import json

import pytest

from scheduler.errors import Stale
from scheduler.reaper import DEAD_AFTER, SUSPECT_AFTER
from scheduler.writes import DONE, Entry, Move, Write
from tests.support.scheduler import LEASE_SECONDS, job
from tests.support.waiting import soon

RESULT = Entry("job.result", progress=True)
SIGNAL = Entry("job.signal")


class Holder:
    """A worker whose handler only keeps its leases, so that the test can act as their owner."""

    def __init__(self, peer, slots=10, **options):
        self.log = peer.log
        self.worker = peer.worker(self._hold, slots, **options)
        self.leases, self.interrupted = [], []

    async def claim(self):
        before = len(self.leases)
        await self.worker.claim()
        await asyncio.sleep(0)  # lets the handlers start
        return self.leases[before:]

    async def beat(self):
        self.worker.heed(await self.worker.renew(self.log.database))

    async def _hold(self, lease, history):
        self.leases.append(lease)
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            self.interrupted.append(lease)
            raise


async def holder(world, name="a", slots=10, **options):
    return Holder(await world.peer(name), slots, **options)


async def crash(world, survivor):
    """Lets every lease run out, and every back-off after it."""
    await world.advance(LEASE_SECONDS + 1)
    await survivor.worker.reaper.reap()
    await world.advance(60)


async def test_racing_instances_claim_each_task_once(world):
    holders = [await holder(world, name, slots=20) for name in "abc"]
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
    with lease.idle():
        assert len(await a.claim()) == 1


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
    lease.signalled.listen(lambda: noticed.append(True))
    await a.beat()
    await (await world.peer("b")).log.append(Write.signal("job:x", SIGNAL))
    assert not noticed
    await a.beat()
    assert noticed


async def test_a_task_that_keeps_crashing_backs_off_and_is_dead_lettered(world):
    a = await holder(world)
    await a.log.append(job("x"))
    for _ in range(DEAD_AFTER):
        assert len(await (await holder(world)).claim()) == 1
        await crash(world, a)
    assert await a.claim() == []
    moves = await world.sql.fetch(
        "select task_state, extract(epoch from task_due - at) from onceward.events where facts ? 'crashes' order by seq"
    )
    assert [tuple(row) for row in moves] == [
        ("waiting", 0),
        ("suspect", 1),
        ("suspect", 2),
        ("suspect", 4),
        ("dead", None),
    ]


async def test_crashes_do_not_count_against_a_task_that_gets_somewhere(world):
    a = await holder(world)
    await a.log.append(job("x"))
    for _ in range(DEAD_AFTER + 1):
        (lease,) = await a.claim()
        await lease.append([RESULT])
        await crash(world, a)
    assert (await world.task("job:x"))["state"] == "waiting"


async def test_suspects_run_one_at_a_time_until_they_get_somewhere(world):
    a = await holder(world)
    await a.log.append(job(1), job(2))
    for _ in range(SUSPECT_AFTER):
        assert len(await a.claim()) == 2
        await crash(world, a)
    (first,) = await a.claim()
    assert await a.claim() == []
    await first.append([RESULT])
    assert len(await a.claim()) == 1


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
        lease.stopping.listen(asked.set)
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
    assert worker.slots_in_use == worker.slots
