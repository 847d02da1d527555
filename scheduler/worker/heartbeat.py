"""Renews an instance's leases from a thread and connections of its own, so that they wait for no other work."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import NoReturn

import structlog

from scheduler.database import Database
from scheduler.errors import Unavailable
from scheduler.worker import Worker

HANG_SECONDS = 30.0

_BEATS_PER_LEASE = 4
_RETRY_SECONDS = 0.2
_CONNECTIONS = 16  # one is used, unless beats get no answer

_logger = structlog.get_logger()


class Heartbeat:
    """An event loop that is busy keeps its leases. One that has stood still for `hang_seconds` loses them."""

    def __init__(
        self, database_url: str, workers: Sequence[Worker], hang_seconds: float = HANG_SECONDS, processes: int = 1
    ) -> None:
        """So many `processes` share the spare connections."""
        self._connections = max(_CONNECTIONS // processes, 2)
        self._database_url = database_url
        self._workers = workers
        self._lease_seconds = min(worker.lease_seconds for worker in workers)
        self._hang_seconds = hang_seconds
        self._main_loop = asyncio.get_running_loop()
        self._unanswered_since = math.inf
        self._hung = False

    @asynccontextmanager
    async def beating(self) -> AsyncIterator[None]:
        stop = Future[None]()
        thread = threading.Thread(target=lambda: asyncio.run(self._beat_until(stop)), name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set_result(None)
            await asyncio.to_thread(thread.join)

    async def _beat_until(self, stop: Future[None]) -> None:
        database = Database(self._database_url, self._connections, self._lease_seconds)
        async with database, asyncio.TaskGroup() as group:
            keeping = group.create_task(self._keep_beating(database))
            await asyncio.wrap_future(stop)
            keeping.cancel()

    async def _keep_beating(self, database: Database) -> NoReturn:
        """A beat that gets no answer runs on beside the next one, since its connection may be only slow."""
        interval = self._lease_seconds / _BEATS_PER_LEASE
        async with asyncio.TaskGroup() as beats:
            while True:
                next_at = time.monotonic() + interval
                done, _ = await asyncio.wait([beats.create_task(self._beat(database))], timeout=interval)
                pause = next_at - time.monotonic()
                await asyncio.sleep(pause if all(beat.result() for beat in done) else min(pause, _RETRY_SECONDS))

    async def _beat(self, database: Database) -> bool:
        """Whether every lease is fresh now."""
        if self._main_loop_hangs():
            return False
        complete = True
        for worker in self._workers:
            try:
                renewal = await worker.renew(database)
            except Unavailable:
                return False
            except Exception:
                _logger.exception("leases could not be renewed", kind=worker.kind)
            else:
                self._main_loop.call_soon_threadsafe(worker.apply_renewal, renewal)
                complete = complete and renewal.is_complete
        return complete

    def _main_loop_hangs(self) -> bool:
        now = time.monotonic()
        if self._unanswered_since == math.inf:
            self._unanswered_since = now
            self._main_loop.call_soon_threadsafe(self._answer)
        hangs = now - self._unanswered_since > self._hang_seconds
        if hangs and not self._hung:
            _logger.error("the instance hangs, so its leases are left to run out")
        self._hung = hangs
        return hangs

    def _answer(self) -> None:
        self._unanswered_since = math.inf
