"""Concurrent appends share a statement and a commit. There is no timer: what arrives during one forms the next."""

import asyncio
import math
import time
from collections import deque
from contextlib import nullcontext, suppress

import asyncpg
from msgspec import Struct

from scheduler import metrics
from scheduler.database import Database, Session
from scheduler.errors import Locked, Unavailable
from scheduler.log import batch
from scheduler.loops import backoff

_SMALL_GROUP = 16
_MAX_APPENDS = 500
_LINGER_SECONDS = 0.02
_MAX_RACES = 10
_RACES = (asyncpg.UniqueViolationError, asyncpg.DeadlockDetectedError)


class _Pending(Struct, frozen=True):
    append: batch.Append
    deadline: float
    outcome: asyncio.Future[None]

    def settle(self, error: Exception | None) -> None:
        if self.outcome.done():
            return
        if error is None:
            self.outcome.set_result(None)
        else:
            self.outcome.set_exception(error)


class GroupCommit:
    def __init__(self, database: Database, instance: str, lock_ms: int, *, isolates_locked: bool = False) -> None:
        """A group that waits `lock_ms` for a lock gets `Locked`: all of it, or else only those that need the lock."""
        self.outage: Unavailable | None = None  # why the appends in the queue are not being committed
        self._lock_ms = lock_ms
        self._isolates_locked = isolates_locked
        self._held_over = 0  # how many at the head of the queue share a stream or a key with the last group
        self._database = database
        self._instance = instance
        self._queue: deque[_Pending] = deque()
        self._committer: asyncio.Task[None] | None = None
        self._submitted = asyncio.Event()

    def submit(self, append: batch.Append, retry_seconds: float = math.inf) -> asyncio.Future[None]:
        """`retry_seconds` is how long to keep trying while the database is unavailable."""
        outcome = asyncio.get_running_loop().create_future()
        self._queue.append(_Pending(append, time.monotonic() + retry_seconds, outcome))
        self._submitted.set()
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._drain())
        return outcome

    async def _drain(self) -> None:
        """Keeps its connection, so that the next group is sent before the writers of the last one resume."""
        outages = 0
        while self._queue:
            group: list[_Pending] = []
            try:
                async with self._database.session() as session:
                    while self._queue or await self._wait_for_more():
                        group = self._take_group(self._group_size(len(group)))
                        await self._commit(session, group)
                        outages, self.outage = 0, None
            except Unavailable as error:
                outages, self.outage = outages + 1, error
                self._requeue_unexpired(group, error)
                await asyncio.sleep(backoff(outages, first=0.02, longest=0.5))
        self.outage = None

    async def _wait_for_more(self) -> bool:
        self._submitted.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await self._submitted.wait()
        return bool(self._queue)

    def _group_size(self, just_committed: int) -> int:
        """Half of all writers, so that Postgres works on one half while this process works on the other.

        Writers that share a commit also come back together, so with one group each side would wait for the other.
        """
        return min(_MAX_APPENDS, max(_SMALL_GROUP, (len(self._queue) + just_committed + 1) // 2))

    def _take_group(self, most: int) -> list[_Pending]:
        group: list[_Pending] = []
        later: list[_Pending] = []
        packer = batch.Packer()
        while self._queue and len(group) < most and not packer.is_full:
            pending = self._queue.popleft()
            (group if packer.add(pending.append) else later).append(pending)
        self._queue.extendleft(reversed(later))
        self._held_over = len(later)
        return group

    async def _commit(self, session: Session, group: list[_Pending], races: int = 0) -> None:
        began = time.monotonic()
        one_statement = not any(write.companion for pending in group for write in pending.append.writes)
        try:
            async with nullcontext() if one_statement else session.transaction():
                appends = [pending.append for pending in group]
                refusals = await batch.send(session, self._instance, appends, self._lock_ms)
        except Unavailable:
            raise
        except Exception as error:
            if isinstance(error, _RACES) and races < _MAX_RACES:
                await self._commit(session, group, races + 1)
            elif isinstance(error, Locked) and not self._isolates_locked:
                self._turn_away(group)
            elif len(group) > 1:  # halve it until the bad value stands alone
                await self._commit(session, group[: len(group) // 2])
                await self._commit(session, group[len(group) // 2 :])
            else:
                group[0].settle(error)
        else:
            metrics.commit_seconds.observe(time.monotonic() - began)
            metrics.commit_appends.observe(len(group))
            for position, pending in enumerate(group):
                pending.settle(refusals.get(position))

    def _turn_away(self, group: list[_Pending]) -> None:
        """Those that were held over go too, since each would make another group wait for the same lock."""
        held_over, self._held_over = [self._queue.popleft() for _ in range(self._held_over)], 0
        for pending in (*group, *held_over):
            pending.settle(Locked())

    def _requeue_unexpired(self, group: list[_Pending], error: Unavailable) -> None:
        now, unsettled = time.monotonic(), [*group, *self._queue]
        for pending in unsettled:
            if pending.deadline <= now:
                pending.settle(Unavailable(*error.args))
        self._queue = deque(pending for pending in unsettled if not pending.outcome.done())
