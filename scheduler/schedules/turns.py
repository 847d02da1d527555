"""Keeps the runs of a schedule that catches up in order, whichever instances hold them."""

import asyncio
from datetime import datetime

from scheduler.database import Database, retry_on_outage
from scheduler.schedules.runs import Pending

_POLL_SECONDS = 0.1


class Turns:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._next_polls: dict[str, asyncio.Task[datetime | None]] = {}

    async def has_come(self, run: Pending) -> bool:
        return _is_first(run, await self._oldest(run.schedule_id))

    async def comes_soon(self, run: Pending) -> bool:
        """Looks again after a pause. A schedule's runs share the query, or a backlog would keep the pool to itself."""
        if run.schedule_id not in self._next_polls:
            self._next_polls[run.schedule_id] = asyncio.create_task(self._poll_later(run.schedule_id))
        return _is_first(run, await asyncio.shield(self._next_polls[run.schedule_id]))

    async def _poll_later(self, schedule_id: str) -> datetime | None:
        await asyncio.sleep(_POLL_SECONDS)
        del self._next_polls[schedule_id]  # a later caller must not get an answer that is older than its call
        return await self._oldest(schedule_id)

    async def _oldest(self, schedule_id: str) -> datetime | None:
        rows = await retry_on_outage(lambda: self._database.fetch("schedules.pending_runs", [schedule_id]))
        pending = (Pending.of(row["stream"]) for row in rows)
        return min((run.instant for run in pending if run.in_sequence), default=None)


def _is_first(run: Pending, oldest: datetime | None) -> bool:
    return oldest is None or run.instant <= oldest
