"""Turns a workflow's calls away while too many of its executions wait to start. It counts once a second."""

from app.web.webhooks.call import busy
from scheduler.database import Database
from scheduler.loops import Loop

_COUNT_SECONDS = 1.0


class Backlog:
    def __init__(self, database: Database, limit: int) -> None:
        self._database = database
        self._limit = limit
        self._called: set[str] = set()
        self._lacking_workers: set[str] = set()
        self._held_back: set[str] = set()
        self.loop = Loop("backlog count", self._count)

    def check(self, workflow_id: str) -> None:
        self._called.add(workflow_id)
        if workflow_id in self._lacking_workers:
            raise busy(503, f"{self._limit:,} or more executions of this workflow are waiting for a worker.")
        if workflow_id in self._held_back:
            raise busy(429, f"{self._limit:,} or more executions of this workflow are waiting to start.")

    async def _count(self) -> float:
        """Only for the workflows that are being called or refused."""
        workflows, self._called = self._called | self._lacking_workers | self._held_back, set()
        if workflows:
            rows = await self._database.fetch("routes.backlog", self._limit, list(workflows))
            self._lacking_workers = {row["id"] for row in rows if row["lacks_workers"]}
            self._held_back = {row["id"] for row in rows if row["is_held_back"]}
        return _COUNT_SECONDS
