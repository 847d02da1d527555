"""Owners of tasks, whose every step a test takes by hand."""

import asyncio

from scheduler.writes import Entry
from tests.support.scheduler import LEASE_SECONDS

RESULT = Entry("job.result", progress=True)


class Holder:
    """A worker whose handler only keeps its leases, so that the test can act as their owner."""

    def __init__(self, peer, slots=10, **options):
        self.log = peer.log
        self.worker = peer.worker(self.hold, slots, **options)
        self.leases, self.interrupted = [], []
        self.let_go = asyncio.Event()

    async def claim(self):
        before = len(self.leases)
        await self.worker.claim()
        await asyncio.sleep(0)  # lets the handlers start
        return self.leases[before:]

    async def beat(self):
        self.worker.apply_renewal(await self.worker.renew(self.log.database))

    async def until_idle(self):
        while self.worker.slots_in_use:  # noqa: ASYNC110 (handlers end within a few turns of the loop)
            await asyncio.sleep(0)

    async def hold(self, lease, history=()):
        self.leases.append(lease)
        try:
            await self.let_go.wait()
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


class Stopwatch:
    """Stands in for the `time` module of the code under test."""

    def __init__(self, monkeypatch, module):
        self.seconds = 0
        monkeypatch.setattr(module, "time", self)

    def monotonic(self):
        return self.seconds
