from scheduler.writes import Entry, Move, Write
from tests.support.holder import holder
from tests.support.scheduler import job


def queued(name, queue, seconds=None):
    entry, move = Entry("job.created", {"queue": queue}), Move("waiting", after=seconds, queue=queue)
    return Write(f"job:{name}", [entry], move, after_seq=0)


async def streams_claimed(owner):
    return [lease.stream for lease in await owner.claim()]


async def test_only_an_instance_that_serves_a_queue_claims_from_it_and_only_as_many_as_it_has_room_for(world):
    other, server = await holder(world, "other"), await holder(world, "server", default_queue=False)
    server.worker.queues = lambda: {"bill": 2 - len(server.leases)}
    for write in (job("plain"), queued("ship", "ship"), *(queued(number, "bill") for number in range(3))):
        await other.log.append(write)
    assert await streams_claimed(server) == ["job:0", "job:1"]
    assert await streams_claimed(server) == []
    assert await streams_claimed(other) == ["job:plain"]
    assert await other.worker.claim() > 0.1  # it does not spin on the rest


async def test_a_cancel_or_the_end_of_its_time_brings_a_task_back_to_the_default_queue(world):
    a = await holder(world)
    await a.log.append(queued("canceled", "bill"), queued("limited", "bill", 60), queued("patient", "bill"))
    await a.log.append(Write.signal("job:canceled", Entry("job.cancel", cancels=True)))
    assert await streams_claimed(a) == ["job:canceled"]
    await world.advance(61)
    assert await streams_claimed(a) == ["job:limited"]
    assert [(await world.task(f"job:{name}"))["queue"] for name in ("limited", "patient")] == [None, "bill"]
