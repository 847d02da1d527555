"""One workflow's many or large appends do not hold up another's small ones."""

import asyncio
import json

import pytest

from scheduler.errors import Unavailable
from scheduler.log import batch, commit_queue
from scheduler.writes import Entry, Write
from tests.support.scheduler import job, note
from tests.support.waiting import DEADLINE_SECONDS


@pytest.fixture(autouse=True)
def _short_queue(monkeypatch):
    monkeypatch.setattr(commit_queue, "_PLACES", 100)


async def written_before(world, stream):
    count = "select count(*) from onceward.events where id < (select id from onceward.events where stream = $1)"
    return await world.sql.fetchval(count, stream)


async def test_an_append_waits_behind_no_more_than_the_queue_holds(world):
    log = (await world.peer()).log
    flood = [log.append(job(n, subject="flood")) for n in range(1000)]
    await asyncio.gather(*flood, log.append(job("greeting", subject="other")))
    assert await written_before(world, "job:greeting") < 100


async def test_appends_that_take_turns_at_one_stream_let_others_pass(world):
    log = (await world.peer()).log
    await asyncio.gather(*(log.append(note("busy")) for _ in range(80)), log.append(job("greeting", subject="other")))
    assert await written_before(world, "job:greeting") <= 1


async def test_a_small_append_does_not_wait_for_large_ones(world, monkeypatch):
    log, send, let_go = (await world.peer()).log, batch.send, asyncio.Event()

    async def slow_if_large(session, instance, appends, *rest):
        if any(append.characters > 100_000 for append in appends):
            await let_go.wait()
        return await send(session, instance, appends, *rest)

    monkeypatch.setattr(batch, "send", slow_if_large)
    entry = Entry("noted", data=json.dumps("x" * 200_000))
    large = asyncio.gather(*(log.append(Write(f"note:{n}", [entry], subject="large")) for n in range(20)))
    await asyncio.sleep(0)
    await asyncio.wait_for(log.append(job("greeting", subject="other")), DEADLINE_SECONDS)
    assert log.budgets[0].usage().waiting.keys() == {"large"}
    let_go.set()
    await large


async def test_a_caller_that_finds_the_queue_full_still_hears_of_an_outage(world, monkeypatch):
    async def no_answer(*_):
        raise Unavailable("down")

    log = (await world.peer()).log
    with monkeypatch.context() as outage:
        outage.setattr(batch, "send", no_answer)
        owners = asyncio.gather(*(log.append(job(n)) for n in range(200)))
        await asyncio.sleep(0)
        with pytest.raises(Unavailable, match="down"):
            await log.append(job("caller"), retry_seconds=0)
    await owners
    assert (await world.types("job:caller"), log.budgets[0].used) == ([], 0)
