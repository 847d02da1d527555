"""Appends that need a lock which another transaction holds. They wait in memory, and so take no connection."""

import asyncio
import random
import time

from scheduler import metrics
from scheduler.database import Database
from scheduler.errors import Locked, Unavailable
from scheduler.log import batch
from scheduler.log.group_commit import GroupCommit
from scheduler.loops import backoff

_LOCK_MS = 2
_POLL_SECONDS = 0.05
_REST_PER_POLL = 4  # times as long as it took, so that polling for thousands leaves the database alone
_PAUSE_PER_RETRY = 0.02  # likewise for those whose lock only another try can find
_PATIENCE_SECONDS = 60


class LockWaits:
    def __init__(self, database: Database, instance: str) -> None:
        self._database = database
        self._group_commit = GroupCommit(database, instance, _LOCK_MS, isolates_locked=True)
        self._watched: dict[asyncio.Future[None], batch.Append] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._pausing = 0

    async def commit(self, append: batch.Append, retry_seconds: float) -> None:
        """For any member of a group that met a lock. One that would give up on an outage also gives up on this."""
        failures = 0
        try:
            async with asyncio.timeout(max(retry_seconds, _PATIENCE_SECONDS)):
                with metrics.lock_waits.track_inprogress():
                    while True:
                        await self._until_free(append)
                        try:
                            return await self._group_commit.submit(append, retry_seconds)
                        except Locked:
                            failures += 1
                            await self._pause(failures)
        except TimeoutError:
            raise Unavailable("another transaction holds a lock that this write needs") from None

    async def _pause(self, failures: int) -> None:
        self._pausing += 1
        try:
            spread = random.uniform(0, self._pausing * _PAUSE_PER_RETRY)
            await asyncio.sleep(backoff(failures, first=0.01, longest=0.25) + spread)
        finally:
            self._pausing -= 1

    async def _until_free(self, append: batch.Append) -> None:
        free = asyncio.get_running_loop().create_future()
        self._watched[free] = append
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await free
        finally:
            del self._watched[free]

    async def _watch(self) -> None:
        """One statement asks for all of them, and sends none of their data."""
        while watched := dict(self._watched):
            began = time.monotonic()
            try:
                async with self._database.session() as session:
                    locked = await batch.try_lock(session, list(watched.values()))
            except Exception:  # an outage or a bad value, which the commit meets too and knows what to do with
                locked = set()
            for position, free in enumerate(watched):
                if position not in locked and not free.done():
                    free.set_result(None)
            await asyncio.sleep(min(1, max(_POLL_SECONDS, _REST_PER_POLL * (time.monotonic() - began))))
