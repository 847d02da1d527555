"""Writes upcoming runs into the log, a window ahead. Every instance runs it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice

import structlog

from scheduler.clock import database_time
from scheduler.database import Row, Session
from scheduler.log import Log, Transaction
from scheduler.loops import Loop
from scheduler.schedules.changes import PLANNING, Changes
from scheduler.schedules.model import Schedule
from scheduler.schedules.planning import is_late, plan_together
from scheduler.schedules.runs import Pending
from scheduler.wakeups import Wakeups

_BATCH = 200
_POLL_SECONDS = 1.0
_RETRY_SECONDS = 0.05
# The same event loop fires the timers, so a pass yields often, and ends before its transaction grows old.
_YIELD_SECONDS = 0.002
_PASS_SECONDS = 0.05

_logger = structlog.get_logger()


class Planner:
    def __init__(self, log: Log, wakeups: Wakeups) -> None:
        self._log = log
        self._to_review: defaultdict[str, list[asyncio.Future[bool]]] = defaultdict(list)
        self._passed_over: set[str] = set()  # another transaction holds a row of theirs, and a pass never waits
        self.loop = Loop("planner", self.one_pass)
        wakeups.subscribe(lambda topic: self.loop.wake() if topic == PLANNING else None)

    async def review(self, schedule_id: str) -> bool:
        """Applies the schedule's misfire policy. False if it is gone or set aside. Callers share a pass."""
        reviewed: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._to_review[schedule_id].append(reviewed)
        self.loop.wake()
        return await asyncio.shield(reviewed)

    async def one_pass(self) -> float:
        if self._to_review.keys() - self._passed_over:
            await self._review_requested()
        async with self._log.transaction() as transaction:
            if rows := await transaction.session.fetch("schedules.lock_due", _BATCH, list(self._passed_over)):
                await self._plan(transaction, _not_quarantined(rows), with_siblings=False)
        if rows or self._to_review.keys() - self._passed_over:
            return 0
        passed_over, self._passed_over = self._passed_over, set()
        return _RETRY_SECONDS if passed_over else _POLL_SECONDS

    async def _review_requested(self) -> None:
        """A caller that asks from here on gets a later pass, whose time is not behind the caller's."""
        ids = islice((schedule_id for schedule_id in self._to_review if schedule_id not in self._passed_over), _BATCH)
        asked = {schedule_id: len(self._to_review[schedule_id]) for schedule_id in ids}
        async with self._log.transaction() as transaction:
            schedules = await self._lock_with_siblings(transaction.session, list(asked))
            left = await self._plan(transaction, schedules, with_siblings=True)
        decided = {schedule.id for schedule in schedules if not schedule.problem}
        for schedule_id in asked.keys() - left - self._passed_over:
            waiters, served = self._to_review.pop(schedule_id), asked[schedule_id]
            for reviewed in waiters[:served]:
                reviewed.set_result(schedule_id in decided)
            if waiters[served:]:
                self._to_review[schedule_id] = waiters[served:]

    async def _lock_with_siblings(self, session: Session, ids: list[str]) -> list[Schedule]:
        wanted = await session.fetch("schedules.with_siblings", ids)
        rows = await session.fetch("schedules.lock_unless_held", [row["id"] for row in wanted])
        self._pass_over(map(Schedule.of, wanted), held={row["id"] for row in wanted} - {row["id"] for row in rows})
        return [schedule for schedule in _not_quarantined(rows) if schedule.id not in self._passed_over]

    async def _pending_runs(self, changes: Changes, schedules: Sequence[Schedule]) -> dict[str, list[Pending]]:
        """Locks the runs of late schedules, since the decision must not rest on a late run that then starts."""
        pending = await _runs_of(changes.session, "schedules.pending_runs", schedules)
        groups = [group for group in _groups(schedules) if _has_late_runs(group, pending, changes.now)]
        decided = [schedule for group in groups for schedule in group]
        locked = await _runs_of(changes.session, "schedules.lock_runs_unless_held", decided)
        self._pass_over(decided, held={key for key, runs in locked.items() if len(runs) < len(pending[key])})
        return pending | locked

    def _pass_over(self, schedules: Iterable[Schedule], held: set[str]) -> None:
        for group in _groups(schedules) if held else ():
            if any(schedule.id in held for schedule in group):
                self._passed_over.update(schedule.id for schedule in group)

    async def _plan(self, transaction: Transaction, schedules: Sequence[Schedule], *, with_siblings: bool) -> set[str]:
        """Returns the ids of those that there was no time for."""
        changes = Changes(transaction, await database_time(transaction.session))
        pending = await self._pending_runs(changes, schedules)
        groups = (group for group in _groups(schedules) if group[0].id not in self._passed_over)
        began = yielded = time.monotonic()
        for group in groups:
            incomplete = _has_siblings(group[0]) and not with_siblings
            if incomplete and _has_late_runs(group, pending, changes.now):
                self._to_review.setdefault(group[0].id, [])  # its siblings may not be among these
            else:
                _plan_group(changes, group, pending)
            if time.monotonic() - began > _PASS_SECONDS:
                break
            if time.monotonic() - yielded > _YIELD_SECONDS:
                await asyncio.sleep(0)
                yielded = time.monotonic()
        await changes.save()
        return {schedule.id for group in groups for schedule in group}


def _not_quarantined(rows: Iterable[Row]) -> list[Schedule]:
    return [Schedule.of(row) for row in rows if not row["quarantined_at"]]


def _has_late_runs(group: Sequence[Schedule], pending: dict[str, list[Pending]], now: datetime) -> bool:
    with suppress(Exception):  # planning meets it again, and sets the group aside
        return any(is_late(schedule, pending[schedule.id], now) for schedule in group)
    return False


async def _runs_of(session: Session, query: str, schedules: Sequence[Schedule]) -> dict[str, list[Pending]]:
    grouped: dict[str, list[Pending]] = {schedule.id: [] for schedule in schedules}
    for row in await session.fetch(query, list(grouped)) if grouped else ():
        run = Pending.of(row["stream"])
        grouped[run.schedule_id].append(run)
    return grouped


def _plan_group(changes: Changes, group: Sequence[Schedule], pending: dict[str, list[Pending]]) -> None:
    try:
        plans = plan_together(group, pending, changes.now)
    except Exception as error:  # whatever it is, such as a zone that this machine lacks, the others must go on
        for schedule in group:
            problem = f"{type(error).__name__}: {error}"[:500].encode("unicode_escape").decode()
            _logger.error("a schedule cannot be planned and is set aside", schedule=schedule.id, problem=problem)
            changes.set_aside(schedule, problem)
        return
    for schedule, plan in zip(group, plans, strict=True):
        if schedule.problem:
            changes.restore(schedule)
        changes.follow(schedule, plan)


def _has_siblings(schedule: Schedule) -> bool:
    return schedule.owner is not None and schedule.definition.misfire == "coalesce_owner"


def _groups(schedules: Iterable[Schedule]) -> Iterable[list[Schedule]]:
    groups = defaultdict(list)
    for schedule in schedules:
        groups[(schedule.subject, schedule.owner) if _has_siblings(schedule) else (schedule.id, None)].append(schedule)
    return groups.values()
