"""Turns calls away while too many executions wait to start. It counts once a second, and only while calls come."""

from app.web.webhooks.call import busy
from scheduler.database import Database
from scheduler.loops import Loop

_COUNT_SECONDS = 1.0


class Backlog:
    def __init__(self, database: Database, limit: int) -> None:
        self._database = database
        self._limit = limit
        self._called: set[str] = set()
        self._is_full = False
        self._full_workflows: frozenset[str] = frozenset()
        self.loop = Loop("backlog count", self._count)

    def check(self, workflow_id: str) -> None:
        """What one workflow's own limits hold back counts against that workflow alone."""
        self._called.add(workflow_id)
        if self._is_full:
            raise busy(503, f"{self._limit:,} or more executions are waiting for a worker.")
        if workflow_id in self._full_workflows:
            raise busy(429, f"{self._limit:,} or more executions of this workflow are waiting to start.")

    async def _count(self) -> float:
        workflows, self._called = self._called | self._full_workflows, set()
        if workflows or self._is_full:
            (row,) = await self._database.fetch("routes.backlog", self._limit, list(workflows))
            self._is_full, self._full_workflows = row["is_full"], frozenset(row["full_workflows"])
        return _COUNT_SECONDS
