import pytest

from app.services import integrity
from scheduler.admission import Lane, gates, terms
from scheduler.admission.admitter import Admitter
from scheduler.admission.gates import Limits
from scheduler.database import Database
from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.worker import Worker
from scheduler.writes import DONE, READY, Entry, Write
from tests.support.cluster import clock_ahead_by

CANCEL = Entry("job.cancel", cancels=True)


class Desk:
    """An instance whose passes run only when a test says so. Without slots, what it admits is left waiting."""

    def __init__(self, database, name="desk", handler=None, slots=0):
        wakeups = Wakeups(database, name)
        self.database = database
        self.log = Log(database, wakeups, name)
        self.worker = Worker(self.log, wakeups, "job", handler, slots=slots, lease_seconds=600)
        self.admitter = Admitter(self.log, wakeups, self.worker, CANCEL)

    def another(self, name, handler=None, slots=0):
        return Desk(self.database, name, handler, slots)

    def job(self, name):
        return Write(f"job:{name}", [Entry("job.created")], READY, after_seq=0)

    def blocked(self, name, key="", gate="g", overlap=None):
        terms.block(write := self.job(name), Lane(gate, key), overlap)
        return write

    async def add(self, *names, **options):
        for name in names:
            await self.log.append(self.blocked(name, **options))

    async def move(self, name, move=DONE):
        await self.log.append(Write(f"job:{name}", [Entry("job.moved")], move, needs_task=True))

    async def cancel(self, name):
        await self.log.append(Write.signal(f"job:{name}", CANCEL))

    async def limit(self, gate="g", **limits):
        async with self.log.transaction() as transaction:
            await gates.set_limits(transaction, gate, Limits(**limits))

    async def pause(self, paused=True):
        async with self.log.transaction() as transaction:
            return await gates.set_paused(transaction, "g", paused)

    async def through(self):
        """Admits all that can be, and names the tasks that are neither blocked nor dead."""
        while any(seconds <= 0 for _, seconds in await self.database.fetch("admission.nudged_gates", "", 1000)):
            await self.admitter.admit()
        rows = await self.sql("select stream from onceward.tasks where state in ('waiting', 'running') order by 1")
        return " ".join(row["stream"].removeprefix("job:") for row in rows)

    async def sql(self, statement, *args):
        async with self.database.session() as session:
            return await session._connection.fetch(statement, *args)

    async def set_clock_ahead(self, seconds):
        await self.sql(clock_ahead_by(seconds))


@pytest.fixture
async def desk(migrated_url, request):
    async with Database(migrated_url) as database:
        yield Desk(database)
        if not getattr(request.module, "FAKES_ROWS", False):
            assert (await integrity.verify(database)).problems == []
            await integrity.rebuild(database, 600)
            assert (await integrity.verify(database)).problems == []
