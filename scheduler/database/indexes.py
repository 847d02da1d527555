"""Rebuilds indexes that have grown far beyond their rows, since vacuum never shrinks one. Writers go on meanwhile."""

import time
from datetime import timedelta

import asyncpg
import structlog

from scheduler.database import Database

RETRY_AFTER = timedelta(minutes=15)

_POLL_SECONDS = 10.0
_LEAST_WASTE = 8 * 1024 * 1024
_OLD_SNAPSHOT = timedelta(seconds=10)
_REST_PER_STEP = 2  # times as long as it took. Vacuum cannot work on a table while one of its indexes is built.

_logger = structlog.get_logger()


async def tend_indexes(database: Database) -> float:
    """One statement on one index, unless another instance is at it."""
    step = await database.fetchrow("indexes.next_step", _LEAST_WASTE, _OLD_SNAPSHOT, RETRY_AFTER)
    if step is None:
        return _POLL_SECONDS
    name, statement = step
    began = time.monotonic()
    try:
        async with database.outside_pool() as session:
            await session.run_script(statement)
    except asyncpg.PostgresError as error:
        _logger.warning("work on an index failed, and will be tried again", statement=statement, reason=str(error))
        return _POLL_SECONDS
    seconds = time.monotonic() - began
    _logger.info("worked on an index", statement=statement, seconds=round(seconds, 1))
    await database.fetch("indexes.note_step", name, statement, _REST_PER_STEP * seconds)
    return _REST_PER_STEP * seconds
