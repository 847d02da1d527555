"""Tells operators which instances are there, and how their budgets stand."""

import asyncio
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from app import VERSION
from app.services.budgets import reports
from scheduler.budget import Budget
from scheduler.database import Database
from scheduler.errors import Unavailable
from scheduler.loops import Loop

BEAT = timedelta(seconds=5)

_REMEMBERED = timedelta(hours=12)  # long enough to show in the morning which instances died overnight
_LEAVE_SECONDS = 1


class Presence:
    def __init__(
        self,
        database: Database,
        name: str,
        role: str,
        started_at: datetime,
        queues: Callable[[], Iterable[str]] = tuple,
        budgets: Sequence[Budget] = (),
    ) -> None:
        self._database = database
        self._name = name
        self._about = (role, VERSION, started_at)
        self._queues = queues
        self._budgets = budgets
        self.loop = Loop("presence", self.beat)

    async def beat(self) -> float:
        state = sorted(self._queues()), json.dumps(reports(self._budgets))
        await self._database.fetch("instances.beat", self._name, *self._about, _REMEMBERED, *state)
        return BEAT.total_seconds()

    async def leave(self) -> None:
        with suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(self._database.fetch("instances.leave", self._name), _LEAVE_SECONDS)
