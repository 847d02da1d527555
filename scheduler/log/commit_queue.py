"""Decides which group commit an append joins, and when, so that no workflow's appends hold up another's."""

import asyncio
import math

from scheduler.budget import Budget
from scheduler.database import Database
from scheduler.errors import Locked, Unavailable
from scheduler.log import batch
from scheduler.log.group_commit import GroupCommit
from scheduler.log.lock_waits import LockWaits

_PLACES = 1000
_PLACE_CHARACTERS = 8192
_LARGE = 16  # places. None takes more, or else the small ones would never leave enough free at once.
_LOCK_MS = 50  # longer than another instance's commit, which is worth waiting for


class CommitQueue:
    def __init__(self, database: Database, instance: str) -> None:
        self.budget = Budget("commit queue", _PLACES)
        self._small = GroupCommit(database, instance, _LOCK_MS)
        self._large = GroupCommit(database, instance, _LOCK_MS)
        self._lock_waits = LockWaits(database, instance)

    async def commit(self, append: batch.Append, holder: str, retry_seconds: float) -> None:
        places = min(1 + append.characters // _PLACE_CHARACTERS, _LARGE)
        if not self.budget.try_take(holder, places):
            await self._take_places(holder, places, retry_seconds)
        try:
            await (self._small if places < _LARGE else self._large).submit(append, retry_seconds)
        except Locked:
            pass
        else:
            return
        finally:
            self.budget.release(holder, places)
        await self._lock_waits.commit(append, retry_seconds)

    async def _take_places(self, holder: str, places: int, retry_seconds: float) -> None:
        """Waits for as long as those ahead are being committed, and for `retry_seconds` if they cannot be."""
        if retry_seconds == math.inf:
            return await self.budget.take(holder, places)
        taking = asyncio.create_task(self.budget.take(holder, places))
        try:
            while not taking.done():
                await asyncio.wait([taking], timeout=max(retry_seconds, 0.1))
                if not taking.done() and (outage := self._small.outage or self._large.outage):
                    raise Unavailable(*outage.args)
        except BaseException:
            if not taking.cancel():
                self.budget.release(holder, places)
            raise
