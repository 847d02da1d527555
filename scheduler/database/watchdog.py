"""Ends our own sessions that hold locks and have gone silent, and warns of old snapshots, which hold back vacuum."""

from datetime import timedelta

import structlog

from scheduler.database import Database, Row
from scheduler.loops import Loop

_EVICTION_SECONDS = 1
_SNAPSHOT_SECONDS = 30
_WARN_AFTER = timedelta(minutes=1)
_TRANSACTIONS_A_SECOND = 1000

_logger = structlog.get_logger()


class Watchdog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reported: int | None = None
        self.loops = [Loop("eviction", self.evict_silent), Loop("snapshot watch", self.warn_of_snapshot)]

    async def evict_silent(self) -> float:
        """Postgres's own idle timeout misses a client that stops in the middle of a statement or of its answer."""
        for row in await self._database.fetch("database.evict_silent", self._database.silence_seconds):
            _logger.warning("ended a silent session that held locks", pid=row["pid"], client=row["client"])
        return _EVICTION_SECONDS

    async def warn_of_snapshot(self) -> float:
        holder = await old_snapshot(self._database, _WARN_AFTER)
        if holder and holder["pid"] != self._reported:
            _logger.warning("an old transaction holds back vacuum", **holder)
        self._reported = holder["pid"] if holder else None
        return _SNAPSHOT_SECONDS


async def old_snapshot(database: Database, age: timedelta) -> Row | None:
    """Without pg_read_all_stats, the age of another role's transaction is known only as a count of later ones."""
    return await database.fetchrow("database.old_snapshot", age, round(age.total_seconds() * _TRANSACTIONS_A_SECOND))
