"""A clock that jumps over the time in which every execution only waits."""

import asyncio
from contextlib import suppress

from scheduler.clock import DatabaseClock
from scheduler.database import Database


class SkippingClock:
    """Only executions read it. The database's clock goes on as ever, so no lease runs out in a jump."""

    def __init__(self, clock: DatabaseClock, database: Database) -> None:
        self._clock = clock
        self._database = database
        self._ahead = 0.0
        self._alarms: dict[asyncio.Event, float] = {}
        self._seen: object = None

    def now(self) -> float:
        return self._clock.now() + self._ahead

    async def sleep_until(self, moment: float) -> None:
        self._alarms[jumped := asyncio.Event()] = moment
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(jumped.wait(), moment - self.now())
        finally:
            del self._alarms[jumped]

    async def skip_if_idle(self) -> None:
        """It must find the same idle state twice, since a sleeper may be about to hear of a commit."""
        (tasks,) = await self._database.fetch("workflow_tests.standing")
        moments = [*self._alarms.values(), *filter(None, [tasks["first_due"]])]
        seen, self._seen = self._seen, (tasks["last_event"], [*self._alarms])
        if moments and seen == self._seen and not tasks["due"] and tasks["running"] <= len(self._alarms):
            self._ahead += max(0, min(moments) - self.now())
            self._seen = None
            for jumped, moment in self._alarms.items():
                if moment <= self.now():
                    jumped.set()
            await self._database.fetch("workflow_tests.make_due", self.now())
