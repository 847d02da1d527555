"""Execution ids: short numbers, as in n8n, without a round trip for each."""

import asyncio
from collections import deque

from scheduler.database import Database

LARGEST_ID = 2**63 - 1

_LARGEST_BLOCK = 1024


class ExecutionIds:
    """Unique across the cluster, but in order only within one instance. Unused ones are lost when it stops."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._reserved: deque[int] = deque()
        self._block = 16
        self._refill: asyncio.Task[None] | None = None

    async def next(self) -> str:
        while not self._reserved:
            # All who wait share one query, and its failure.
            if self._refill is None or self._refill.done():
                self._refill = asyncio.create_task(self._reserve())
            await asyncio.shield(self._refill)
        return str(self._reserved.popleft())

    async def _reserve(self) -> None:
        self._reserved += await self._database.fetchval("executions.reserve_ids", self._block)
        self._block = min(2 * self._block, _LARGEST_BLOCK)
