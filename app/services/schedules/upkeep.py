"""Removes schedules that have finished, and those whose workflow has been missing for too long."""

import functools
from datetime import timedelta

import structlog

from app.platform.settings import Settings
from scheduler.clock import database_time
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.schedules import Changes
from scheduler.schedules.metrics import count_misses

_QUARANTINE = timedelta(days=1)
_BATCH = 500
_POLL_SECONDS = 60.0

_logger = structlog.get_logger()


def upkeep_loops(log: Log, settings: Settings) -> list[Loop]:
    return [
        Loop("orphaned schedules", functools.partial(handle_orphans, log)),
        Loop("finished schedules", functools.partial(remove_finished, log, settings.retain_history)),
        Loop("missed runs", functools.partial(count_misses, log.database)),  # even if nobody scrapes
    ]


async def handle_orphans(log: Log) -> float:
    async with log.transaction() as transaction:
        changes = Changes(transaction, await database_time(transaction.session))
        reowned = await changes.lock("schedules.lock_reowned", _BATCH)
        for schedule in reowned:
            changes.restore(schedule)
        orphans = await changes.lock("schedules.lock_orphans", _BATCH)
        await changes.quarantine(orphans)
        await changes.save()
    if orphans:
        workflows = sorted({str(schedule.subject) for schedule in orphans})
        _logger.warning("schedules lost their workflow and are quarantined", count=len(orphans), workflows=workflows)
    if _BATCH in (len(reowned), len(orphans)):
        return 0
    return await _remove(log, "schedules.lock_quarantined_before", _QUARANTINE)


async def remove_finished(log: Log, age: timedelta) -> float:
    return await _remove(log, "schedules.lock_finished_before", age)


async def _remove(log: Log, query: str, age: timedelta) -> float:
    async with log.transaction() as transaction:
        changes = Changes(transaction, await database_time(transaction.session))
        expired = await changes.lock(query, changes.now - age, _BATCH)
        await changes.remove(expired)
        await changes.save()
    return 0 if len(expired) == _BATCH else _POLL_SECONDS
