"""Scheduler instances in this process, each with connections of its own. Tests run their passes one at a time."""

import asyncio
from contextlib import AsyncExitStack

import asyncpg
import pytest
from prometheus_client import REGISTRY

from app.services import integrity
from scheduler.database import Database
from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.worker import Worker
from scheduler.worker.claims import claim_locked
from scheduler.writes import READY, Entry, Write
from tests.support.cluster import clock_ahead_by
from tests.support.postgres import WAITING_FOR_A_LOCK
from tests.support.waiting import soon

LEASE_SECONDS = 600


class Peer:
    def __init__(self, database, name):
        self.database = database
        self.wakeups = Wakeups(database, name)
        self.log = Log(database, self.wakeups, name)
        self.workers = []

    def worker(self, handler, slots=10, lease_seconds=LEASE_SECONDS, **options):
        self.workers.append(
            Worker(self.log, self.wakeups, "job", handler, slots=slots, lease_seconds=lease_seconds, **options)
        )
        return self.workers[-1]


class World:
    def __init__(self, url, stack):
        self._url, self._stack, self._ahead = url, stack, 0

    async def peer(self, name="a"):
        peer = Peer(await self._stack.enter_async_context(Database(self._url)), name)
        self._stack.push_async_callback(lambda: asyncio.gather(*(worker.stop(0) for worker in peer.workers)))
        return peer

    async def connect(self):
        connection = await asyncpg.connect(self._url)
        self._stack.push_async_callback(connection.close)
        return connection

    def run(self, *loops):
        for loop in loops:
            self._stack.callback(asyncio.create_task(loop.run()).cancel)

    async def advance(self, seconds):
        self._ahead += seconds
        await self.sql.execute(clock_ahead_by(self._ahead))

    async def types(self, stream):
        rows = await self.sql.fetch("select type from onceward.events where stream = $1 order by seq", stream)
        return [row["type"] for row in rows]

    async def task(self, stream):
        return await self.sql.fetchrow("select * from onceward.tasks where stream = $1", stream)

    async def someone_is_blocked(self):
        await soon(lambda: self.sql.fetch(WAITING_FOR_A_LOCK))


async def claim_due(log, kind, state, *, limit, ahead, lease_seconds):
    """Claims the first tasks that are due, whoever holds them, and runs none."""
    async with log.database.transaction() as session:
        due = await session.fetch("tasks.lock_due", kind, state, ahead, limit)
        return await claim_locked(session, log.instance, [task["stream"] for task in due], lease_seconds)


async def until_waiting_for_locks(count=1):
    """Appends of this process, which wait in memory."""

    async def enough():
        return REGISTRY.get_sample_value("onceward_appends_waiting_for_locks") == count

    await soon(enough)


def job(name, move=READY, **conditions):
    return Write(f"job:{name}", [Entry("job.created")], move, after_seq=0, **conditions)


def note(name, *types, **conditions):
    return Write(f"note:{name}", [Entry(each) for each in types or ["noted"]], **conditions)


@pytest.fixture
async def world(migrated_url):
    async with Database(migrated_url) as database:
        async with AsyncExitStack() as stack:
            world = World(migrated_url, stack)
            world.sql = await world.connect()
            yield world
        assert (await integrity.verify(database)).problems == []
