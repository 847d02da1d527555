from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import pytest

from scheduler.worker.heartbeat import Heartbeat
from tests.support.holder import holder
from tests.support.postgres import query
from tests.support.scheduler import job
from tests.support.waiting import eventually, soon

_RUN_OUT = "select due_at < onceward.now() from onceward.tasks"


@pytest.fixture
async def owner(world):
    owner = await holder(world, lease_seconds=0.2)
    await owner.log.append(job("x"))
    await owner.claim()
    return owner


def stand_still_until(migrated_url, condition):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(eventually, lambda: query(migrated_url, condition)).result()


async def test_leases_are_renewed_while_the_event_loop_is_busy_and_the_pool_is_exhausted(owner, migrated_url):
    three_leases_on = (
        "select due_at > (select max(task_due) + interval '0.6 s' from onceward.events) from onceward.tasks"
    )
    async with AsyncExitStack() as stack:
        for _ in range(10):
            await stack.enter_async_context(owner.log.database.session())
        async with Heartbeat(migrated_url, [owner.worker]).beating():
            stand_still_until(migrated_url, three_leases_on)


async def test_an_event_loop_that_hangs_loses_its_leases_unless_it_comes_back_in_time(world, owner, migrated_url):
    async with Heartbeat(migrated_url, [owner.worker], hang_seconds=0.1).beating():
        await soon(lambda: world.sql.fetchval(f"select not ({_RUN_OUT})"))
        stand_still_until(migrated_url, _RUN_OUT)
        await soon(lambda: world.sql.fetchval(f"select not ({_RUN_OUT})"))
