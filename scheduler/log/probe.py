"""Finds out whether this instance can commit, by doing so. It leaves nothing in the log."""

import asyncio
import time

import asyncpg
import structlog

from scheduler.errors import Unavailable
from scheduler.log import Log
from scheduler.writes import Statement, Write

_REHEARSAL = Write("rehearsal:", [], after_seq=0, companion=Statement("log.rehearse_append", ()))
_RETRY_SECONDS = 0.5
_LEAST_INTERVAL = 0.1

_logger = structlog.get_logger()


class CommitProbe:
    """Anyone may ask, so those who ask together share one commit, and a stuck one is not joined by more."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._attempt: asyncio.Task[bool] | None = None
        self._not_before = 0.0

    async def succeeds_within(self, seconds: float) -> bool:
        if self._attempt is None or self._attempt.done():
            self._attempt = asyncio.create_task(self._commit())
        done, _ = await asyncio.wait([self._attempt], timeout=seconds)
        return any(attempt.result() for attempt in done)

    async def _commit(self) -> bool:
        await asyncio.sleep(self._not_before - time.monotonic())
        self._not_before = time.monotonic() + _LEAST_INTERVAL
        try:
            await self._log.append(_REHEARSAL, holder="readiness", retry_seconds=_RETRY_SECONDS)
        except Unavailable:
            return False
        except asyncpg.PostgresError as error:
            _logger.error("the database refuses to commit", reason=str(error))
            return False
        return True
