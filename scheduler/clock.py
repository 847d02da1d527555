"""The database's clock, readable without a query."""

import asyncio
import time
from datetime import UTC, datetime
from typing import NamedTuple

import structlog

from scheduler.database import Database, Session

_SYNC_SECONDS = 1.0
_SKEW_SECONDS = 2.0

_logger = structlog.get_logger()


def format_instant(instant: datetime) -> str:
    return instant.isoformat(timespec="milliseconds").replace("+00:00", "Z")


async def database_time(session: Session) -> datetime:
    return datetime.fromtimestamp(await session.fetchval("database.now"), UTC)


class DatabaseClock:
    """Never ahead of the database, so nothing fires early, and untouched by this machine's wall clock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._offset = float("-inf")
        self._skewed = False

    def now(self) -> float:
        return time.monotonic() + self._offset

    def datetime(self) -> datetime:
        return datetime.fromtimestamp(self.now(), UTC)

    async def sleep_until(self, moment: float) -> None:
        while (remaining := moment - self.now()) > 0:  # noqa: ASYNC110 (the clock may be corrected meanwhile)
            await asyncio.sleep(min(max(remaining, 0.001), _SYNC_SECONDS))

    async def sync(self) -> float:
        asked = time.monotonic()
        reading: float = await self._database.fetchval("database.now")
        earliest, latest = reading - time.monotonic(), reading - asked
        # A slow round trip only widens the bounds; it does not spoil a better reading.
        if not earliest <= self._offset <= latest:
            self._offset = earliest
        self._watch_skew(uncertainty=latest - earliest)
        return _SYNC_SECONDS

    def _watch_skew(self, uncertainty: float) -> None:
        """Runs follow the database, so if its clock is the wrong one they all start at the wrong time."""
        skew = self.now() - time.time()
        if not self._skewed and abs(skew) > _SKEW_SECONDS + uncertainty:
            self._skewed = True
            _logger.warning("the database's clock differs from this machine's", seconds_ahead=round(skew, 1))
        elif abs(skew) < _SKEW_SECONDS / 2:
            self._skewed = False


class Moment(NamedTuple):
    """A time by the database's clock."""

    clock: DatabaseClock
    timestamp: float

    def seconds_away(self) -> float:
        return self.timestamp - self.clock.now()

    async def comes(self) -> None:
        await self.clock.sleep_until(self.timestamp)

    def datetime(self) -> datetime:
        return datetime.fromtimestamp(self.timestamp, UTC)
