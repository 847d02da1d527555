"""Many appends for one moment are written just before it, so that only the commit is left to do when it comes."""

import asyncio

import structlog

from scheduler import metrics
from scheduler.clock import Moment
from scheduler.database import Database
from scheduler.errors import Locked, Unavailable
from scheduler.log import batch

_MIN_APPENDS = 8  # fewer are written in about the time of a commit
_GATHER_SECONDS = 0.005
_LOCK_MS = 20
_LONGEST_HOLD = "500ms"  # this process may freeze, or its clock be set back, while the transaction has its locks

_logger = structlog.get_logger()


class TimedCommit:
    """Only ever saves time. What it does not commit, for whatever reason, goes the usual way and gets its verdict."""

    def __init__(self, database: Database, instance: str) -> None:
        self._database = database
        self._instance = instance
        self._gathering: dict[Moment, tuple[list[batch.Append], asyncio.Task[set[int | None]]]] = {}
        self._one_at_a_time = asyncio.Lock()

    async def commits(self, append: batch.Append, moment: Moment) -> bool:
        """Returns once the moment has come. The append needs an id, since a commit's answer can be lost."""
        committed = False
        if moment.seconds_away() > _GATHER_SECONDS:
            if moment not in self._gathering:
                self._gathering[moment] = [], asyncio.create_task(self._gather(moment))
            group, outcome = self._gathering[moment]
            group.append(append)
            committed = append.id in await asyncio.shield(outcome)
        await moment.comes()
        return committed

    async def _gather(self, moment: Moment) -> set[int | None]:
        """Gives the ids of those that were committed."""
        await asyncio.sleep(_GATHER_SECONDS)
        group, _ = self._gathering.pop(moment)
        if len(group) >= _MIN_APPENDS and not self._one_at_a_time.locked():
            try:
                async with self._one_at_a_time:
                    return await self._commit_on(moment, list(filter(batch.Packer().add, group)))
            except (Unavailable, Locked):
                pass
            except Exception:
                _logger.warning("runs could not be written ahead of their instant", exc_info=True)
        return set()

    async def _commit_on(self, moment: Moment, appends: list[batch.Append]) -> set[int | None]:
        async with self._database.transaction() as session:
            await session.execute("database.limit_idleness", _LONGEST_HOLD)
            # One statement, because a second would take its locks out of order.
            refusals = await batch.send(session, self._instance, appends, _LOCK_MS, not_before=moment.datetime())
            await moment.comes()
        metrics.commit_appends.observe(len(appends))
        return {append.id for position, append in enumerate(appends) if position not in refusals}
