"""Every change to schedules. The caller holds their rows, and each change commits together with its events."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from scheduler.clock import format_instant
from scheduler.errors import Behind
from scheduler.log import Transaction, read_streams
from scheduler.schedules import planning, runs
from scheduler.schedules.model import Definition, Schedule
from scheduler.schedules.planning import WINDOW, Plan
from scheduler.schedules.runs import Occasion, Pending, Reason
from scheduler.writes import Entry, Write

PLANNING = "planning"  # the wake-up topic

_RETRY_UNPLANNABLE = timedelta(hours=1)
_PAUSED_MISSES_EVERY = timedelta(minutes=1)


class Changes:
    """Collects changes until `save`, so that a thousand cost as few statements as one."""

    def __init__(self, transaction: Transaction, now: datetime) -> None:
        self.now = now
        self.session = transaction.session
        self._transaction = transaction
        self._touched: dict[str, Schedule] = {}
        self._removed: set[str] = set()
        self._notes: defaultdict[str, list[Entry]] = defaultdict(list)
        self._writes: list[Write] = []

    async def lock(self, query: str, *args: object) -> list[Schedule]:
        return [Schedule.of(row) for row in await self.session.fetch(query, *args)]

    async def lock_runs(self, schedules: Sequence[Schedule]) -> list[Pending]:
        """None of them can start until the transaction ends."""
        ids = [schedule.id for schedule in schedules]
        rows = await self.session.fetch("schedules.lock_pending_runs", ids) if ids else []
        return [Pending.of(row["stream"]) for row in rows]

    async def add(self, schedules: Sequence[Schedule]) -> set[str]:
        """Returns the ids of those whose name was free."""
        for schedule in schedules:
            self._set_plan_at(schedule)
        rows = await self.session.fetch("schedules.insert_if_absent", [schedule.row() for schedule in schedules])
        added = {row["id"] for row in rows}
        self._writes += (
            _noted(each, [_described("schedule.created", each)], 0) for each in schedules if each.id in added
        )
        self._transaction.wakeups.add(PLANNING)
        return added

    async def redefine(self, schedule: Schedule, definition: Definition) -> None:
        """It keeps `next_at` unless its instants change. A run whose instant has come starts as it was planned."""
        await self._redefine(schedule, definition, same_series=definition.same_series(schedule.definition))

    async def realign(self, schedule: Schedule) -> None:
        """Counts its periods from its start date. It keeps `next_at` if that gives the instants that it has."""
        timetable = schedule.definition.timetable
        schedule.origin = timetable.origin(self.now)
        same_series = schedule.next_at is not None and timetable.includes(schedule.next_at, schedule.origin)
        await self._redefine(schedule, schedule.definition, same_series=same_series)

    async def _redefine(self, schedule: Schedule, definition: Definition, *, same_series: bool) -> None:
        for run in await self.lock_runs([schedule]):
            if run.occasion is None and run.instant > self.now:
                if same_series and definition.timetable.allows(run.instant):
                    self._recall(schedule, run)
                else:
                    self._writes.append(runs.miss(run.stream, [run.instant], "withdrawn"))
        if same_series:
            next_at = schedule.next_at or definition.timetable.first_after(self.now, schedule.origin)
            schedule.next_at = next_at if next_at and definition.timetable.allows(next_at) else None
        else:
            self._note(schedule, *planning.abandon(schedule, self.now))
            schedule.origin, schedule.next_at = definition.timetable.begin(self.now)
        schedule.definition, schedule.problem, schedule.quarantined_at = definition, None, None
        schedule.revision += 1
        await self.session.execute("schedules.redefine", schedule.row())
        self._note(schedule, _described("schedule.updated", schedule))
        self._transaction.wakeups.add(PLANNING)

    async def remove(self, schedules: Sequence[Schedule], keep: Callable[[Pending], bool] = lambda _: False) -> None:
        await self._withdraw([run for run in await self.lock_runs(schedules) if not keep(run)], "withdrawn")
        for schedule in schedules:
            self._note(schedule, *planning.abandon(schedule, self.now))
            self._note(schedule, _described("schedule.deleted", schedule))
            self._removed.add(schedule.id)

    async def pause(self, schedule: Schedule) -> None:
        if not schedule.paused:
            await self._stop_runs([schedule], "paused")
            schedule.paused = True
            self._note(schedule, Entry("schedule.paused"))

    def resume(self, schedule: Schedule) -> None:
        if schedule.paused:
            with suppress(Exception):  # if it cannot be planned, its misfire policy decides them once it can
                self.follow(schedule, planning.pass_over_pause(schedule, self.now))
            schedule.paused = False
            self._note(schedule, Entry("schedule.resumed"))
            self._transaction.wakeups.add(PLANNING)

    async def quarantine(self, schedules: Sequence[Schedule]) -> None:
        await self._stop_runs(schedules, "unpublished")
        for schedule in schedules:
            schedule.quarantined_at = self.now
            self._note(schedule, Entry("schedule.quarantined"))

    def set_aside(self, schedule: Schedule, problem: str) -> None:
        self._note(schedule, *([] if schedule.problem else [Entry("schedule.set_aside", {"problem": problem})]))
        schedule.problem = problem

    def restore(self, schedule: Schedule) -> None:
        """Its misfire policy decides the instants that came meanwhile."""
        schedule.problem = schedule.quarantined_at = None
        self._note(schedule, Entry("schedule.restored"))

    def start_extra_runs(self, schedule: Schedule, instants: Sequence[datetime], occasion: Occasion) -> None:
        self._writes.append(runs.plan_series(schedule, instants, occasion, due=self.now))

    def follow(self, schedule: Schedule, plan: Plan) -> None:
        schedule.next_at = plan.next_at
        self._writes += plan.writes
        self._note(schedule, *plan.notes)

    async def save(self) -> None:
        if kept := [schedule for schedule in self._touched.values() if schedule.id not in self._removed]:
            for schedule in kept:
                self._set_plan_at(schedule)
            await self.session.execute("schedules.advance", [s.id for s in kept], [s.progress() for s in kept])
        if self._removed:
            await self.session.execute("schedules.delete", list(self._removed))
        writes = [*self._writes, *await self._noted_writes()]
        # A run that has started meanwhile, or is planned already, is refused, as it should be.
        refusals = await self._transaction.append_each(writes)
        if behind := [refusal for refusal in refusals.values() if isinstance(refusal, Behind)]:
            raise behind[0]

    def _note(self, schedule: Schedule, *entries: Entry) -> None:
        self._touched[schedule.id] = schedule
        self._notes[schedule.id] += entries

    async def _noted_writes(self) -> list[Write]:
        """The rows' locks protect their streams. With `after_seq`, an append takes no advisory lock as well."""
        noted = [self._touched[schedule_id] for schedule_id, entries in self._notes.items() if entries]
        rows = await self.session.fetch("schedules.stream_lengths", [each.stream for each in noted]) if noted else []
        lengths = {row["stream"]: row["seq"] for row in rows}
        return [_noted(schedule, self._notes[schedule.id], lengths[schedule.stream]) for schedule in noted]

    def _set_plan_at(self, schedule: Schedule) -> None:
        next_at = schedule.next_at
        schedule.finished_at = None if next_at else schedule.finished_at or self.now
        if next_at is None or schedule.quarantined_at:
            schedule.plan_at = None
        elif schedule.problem:
            schedule.plan_at = self.now + _RETRY_UNPLANNABLE
        elif schedule.paused:
            schedule.plan_at = max(next_at, self.now + _PAUSED_MISSES_EVERY)
        else:  # half the window, so that a frequent schedule is planned in batches
            schedule.plan_at = max(next_at, self.now) - WINDOW / 2

    async def _stop_runs(self, schedules: Sequence[Schedule], reason: Reason) -> None:
        """Nothing more starts. Instants that have not come yet are decided when they do."""
        by_id, due = {schedule.id: schedule for schedule in schedules}, []
        for run in await self.lock_runs(schedules):
            if run.occasion is None and run.instant > self.now:
                self._recall(by_id[run.schedule_id], run)
            else:
                due.append(run)
        await self._withdraw(due, reason)
        for schedule in schedules:
            schedule.revision += 1

    def _recall(self, schedule: Schedule, run: Pending) -> None:
        self._writes.append(runs.recall(run))
        schedule.next_at = min(run.instant, schedule.next_at or run.instant)

    async def _withdraw(self, pending: Sequence[Pending], reason: Reason) -> None:
        series = [run.stream for run in pending if run.occasion]
        histories = await read_streams(self.session, series) if series else {}
        for run in pending:
            instants = runs.remaining(histories[run.stream]) if run.occasion else [run.instant]
            self._writes.append(runs.miss(run.stream, instants, reason))


async def reconcile(
    transaction: Transaction, subject: str, rules: Mapping[str, Sequence[Definition]], now: datetime
) -> None:
    """Makes `rules`, by owner, the subject's. A changed rule takes over a schedule of its owner, and so its history."""
    changes = Changes(transaction, now)
    stored, new = await changes.lock("schedules.lock_owned", subject), []
    await changes.lock_runs(stored)  # all at once, which keeps the order of locks
    for owner, definitions in rules.items():
        changed = []
        for definition in definitions:
            same = next((s for s in stored if s.owner == owner and s.definition.same_series(definition)), None)
            if same is None:
                changed.append(definition)
                continue
            stored.remove(same)
            if same.quarantined_at or not same.definition.same_as(definition):
                await changes.redefine(same, definition)
        for definition in changed:
            if former := next((s for s in stored if s.owner == owner), None):
                stored.remove(former)
                await changes.redefine(former, definition)
            else:
                new.append(Schedule.new(definition, now, subject=subject, owner=owner))
    # A change of rules must not lose an instant that has already come.
    replaced = {schedule.id for schedule in stored if schedule.owner in rules}
    await changes.remove(stored, keep=lambda run: run.schedule_id in replaced and run.instant <= now)
    if new:
        await changes.add(new)
    await changes.save()


def _noted(schedule: Schedule, entries: Sequence[Entry], after_seq: int) -> Write:
    return Write(schedule.stream, entries, after_seq=after_seq, subject=schedule.subject, schedule_id=schedule.id)


def _described(event_type: str, schedule: Schedule) -> Entry:
    facts = {"revision": schedule.revision, "next": schedule.next_at and format_instant(schedule.next_at)}
    data = {"name": schedule.name, "schedule": json.loads(schedule.definition.recurrence)}
    return Entry(event_type, facts, json.dumps(data))
