"""Does the harm, and notes whom it touched and when. Faults overlap, except on one instance or on Postgres."""

import asyncio
import itertools
import time
from contextlib import contextmanager, suppress

from bench.chaos.postgres import OUTAGES
from bench.chaos.records import Injected
from bench.chaos.workloads import load_orders
from tests.support.waiting import soon

_COMMITS = (
    *("execution.created", "execution.finished", "call.started", "call.finished", "child.started", "child.finished"),
    *("resume.called", "run.planned", "run.started", "task.claimed", "task.admitted", "task.expired"),
    *("step.finished", "message.sent", "message.taken"),
)
_SILENCE_SECONDS = 45  # after which a function worker has been given up
_LOCK_A_LOADS_TASK = """
select from onceward.tasks join onceward.workflows on id = subject and name = 'hang' and state = 'running'
limit 1 for update of tasks skip locked
"""
_ANY_TAKEOVER = "select exists (select from onceward.events where type = 'task.expired')"
_AN_OWNER = """
select owner from onceward.tasks join onceward.workflows on id = subject and name = 'hang' and state = 'running' limit 1
"""


class Faults:
    """Has a method for each kind in the plan."""

    def __init__(self, seats, postgres, records, callers, workers, scale):
        self.done = 0
        self._seats = seats
        self._postgres = postgres
        self._records = records
        self._callers = callers
        self._workers = workers
        self._scale = scale
        self._overloads = itertools.count()
        self._lease = records.lease
        self._postgres_turn = asyncio.Lock()

    async def inject(self, fault):
        await getattr(self, fault.kind)(self._seats[fault.seat], fault.size)
        self.done += 1

    async def kill(self, seat, size):
        async with seat.turn:
            with self._noted("kill", seat):
                seat.kill()
            await asyncio.sleep(size)
            await seat.start()

    async def ensure_a_takeover(self):
        """In a short run, every fault may happen to find its instance without work."""
        async with self._postgres.connection() as connection:
            while not await connection.fetchval(_ANY_TAKEOVER):
                await self._callers.place_all(load_orders(next(self._overloads), self._scale))
                owner = await connection.fetchval(_AN_OWNER)
                for seat in (each for each in self._seats if each.name == owner):
                    await self.kill(seat, 1.5 * self._lease)

    async def freeze(self, seat, size):
        async with seat.turn:
            with self._noted("freeze", seat):
                seat.server.freeze()
                await asyncio.sleep(self._lease * (1.2 + size / 2))
                seat.server.thaw()

    async def rolling_restart(self, _seat, _size):
        with self._noted("rolling_restart"):
            for seat in self._seats:
                async with seat.turn:
                    await seat.stop()
                    await seat.start()

    async def cut(self, seat, size):
        async with seat.turn:
            with self._noted("cut", seat):
                seat.proxy.cut()
                await asyncio.sleep(size / 2)
                seat.proxy.cut()

    async def black_hole(self, seat, size):
        """Shorter or longer than the lease. Then the connections either go on, or turn out to be dead."""
        async with seat.turn:
            with self._noted("black_hole", seat):
                seat.proxy.fall_silent()
                await asyncio.sleep(self._lease * (0.7 + size))
                if round(size * 100) % 2:
                    seat.proxy.cut()
                seat.proxy.speak_again()

    async def lost_answers(self, seat, size):
        """Postgres commits, and the connection breaks before the instance hears of it."""
        proxy = seat.proxy

        async def lose_one_of(types):
            proxy.doomed_types = {name.encode() for name in types}
            await asyncio.sleep(0.4)
            return proxy.answers_lost > before

        async with seat.turn:
            with self._noted("lost_answers", seat):
                before, first = proxy.answers_lost, int(size * len(_COMMITS))
                for third in range(3):
                    await lose_one_of((_COMMITS * 2)[first + third * 5 :][:5])
                if proxy.answers_lost == before:
                    await soon(lambda: lose_one_of(_COMMITS))
                proxy.doomed_types = set()

    async def postgres_crash(self, _seat, size):
        async with self._postgres_turn:
            with self._noted("postgres_crash"):
                await self._postgres.crash(self._outage(size))

    async def failover(self, _seat, size):
        async with self._postgres_turn:
            with self._noted("failover"):
                await self._postgres.fail_over(self._outage(size))
            await self._postgres.add_standby()

    async def held_snapshot(self, _seat, size):
        """With a transaction id too, so that neither vacuum nor a reader of the log can get past it."""
        async with self._postgres_turn, self._postgres.connection() as connection:
            with self._noted("held_snapshot"):
                await connection.execute("begin isolation level repeatable read; select pg_current_xact_id()")
                await asyncio.sleep(self._lease * (1 + 3 * size))

    async def clock_skew(self, seat, size):
        """An instance starts up to an hour ahead or behind. Then its clock jumps to the other side, and stays there."""
        seconds = (10 + 3590 * size**2) * (-1) ** round(size * 100)
        async with seat.turn:
            with self._noted("clock_skew", seat):
                await seat.stop()
                seat.set_clock(seconds)
                await seat.start(own_clock=True)
                await seat.notices_its_clock()
                await asyncio.sleep(1)
                seat.set_clock(-seconds)

    async def overload(self, _seat, _size):
        """All the loads at once, and a lock on the row of one of their tasks for longer than the lease."""
        with self._noted("overload"):
            await self._callers.place_all(load_orders(next(self._overloads), self._scale))
            with suppress(*OUTAGES):
                async with self._postgres.connection() as connection:
                    await connection.execute(f"begin; {_LOCK_A_LOADS_TASK}")
                    await asyncio.sleep(1.2 * self._lease)

    async def worker_kill(self, seat, size):
        async with (worker := self._worker_of(seat)).turn:
            await self._workers.until_a_step_begins()
            with self._noted("worker_kill"):
                worker.kill()
            await asyncio.sleep(size)
            await worker.start()

    async def worker_freeze(self, seat, size):
        """Mostly for about a lease, and at full scale sometimes until it has been replaced."""
        async with (worker := self._worker_of(seat)).turn:
            await self._workers.until_a_step_begins()
            with self._noted("worker_freeze"):
                await worker.freeze(_SILENCE_SECONDS * self._scale if size > 0.85 else self._lease * (0.5 + size))

    async def worker_drain(self, seat, _size):
        async with (worker := self._worker_of(seat)).turn:
            await self._workers.until_a_step_begins()
            with self._noted("worker_drain"):
                await worker.drain()
            await worker.start()

    def _worker_of(self, seat):
        return self._workers.all[self._seats.index(seat) % len(self._workers.all)]

    def _outage(self, size):
        """Mostly short, and sometimes longer than the lease."""
        return 1.5 * self._lease * size**2

    @contextmanager
    def _noted(self, kind, seat=None):
        instance, began = seat and seat.name, time.time()
        yield
        self._records.faults.append(Injected(kind, instance, began, time.time()))
