"""A log in this process, with a clock that tests move."""

from datetime import timedelta

import asyncpg
import pytest

from scheduler.database import Database
from scheduler.log import Log
from scheduler.retention import sweep
from scheduler.wakeups import Wakeups
from scheduler.writes import DONE, READY, Entry, Write
from tests.support.cluster import clock_ahead_by

DAY = timedelta(days=1)


class Storage:
    def __init__(self, database, connection):
        self.database = database
        self.connection = connection
        self.log = self.log_with(None)
        self._ahead = timedelta()

    def log_with(self, blobs):
        return Log(self.database, Wakeups(self.database, "test"), "test", blobs)

    async def later(self, time):
        self._ahead += time
        await self.connection.execute(clock_ahead_by(self._ahead.total_seconds()))

    async def begin(self, stream, facts=None, data="{}", move=READY, log=None, **conditions):
        await (log or self.log).append(Write(stream, [Entry("job.begun", facts or {}, data)], move, **conditions))

    async def end(self, stream, **facts):
        await self.log.append(Write(stream, [Entry("job.ended", facts)], DONE, needs_task=True))

    async def finished(self, stream, facts=None, **conditions):
        await self.begin(stream, facts, **conditions)
        await self.end(stream)

    async def sweep(self, age_class="succeeded", age=DAY):
        """The number of batches it took to catch up."""
        batches = 1
        while await sweep(self.database, age_class, age) == 0:
            batches += 1
        return batches

    async def streams(self):
        return {row[0] for row in await self.connection.fetch("select stream from onceward.events")}


@pytest.fixture
async def storage(migrated_url):
    async with Database(migrated_url) as database:
        connection = await asyncpg.connect(migrated_url)
        yield Storage(database, connection)
        await connection.close()
