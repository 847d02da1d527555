"""What to write for a schedule now: its coming runs, and the decision on those that are late. Pure.

An outage leaves overdue instants of two sorts: those that were planned before it, and those that never were. They are
decided together, once, by whoever holds the schedule's row.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice

from scheduler.schedules import runs
from scheduler.schedules.model import Schedule
from scheduler.schedules.runs import Pending, Reason
from scheduler.schedules.timetable import Gap
from scheduler.writes import Entry, Write

WINDOW = timedelta(seconds=30)

_MAX_RUNS_PER_PASS = 100


@dataclass(slots=True)
class Plan:
    next_at: datetime | None
    writes: list[Write] = field(default_factory=list)  # to the streams of runs
    notes: list[Entry] = field(default_factory=list)  # to the schedule's own


def is_late(schedule: Schedule, pending: Sequence[Pending], now: datetime) -> bool:
    """Whether its oldest overdue instant is beyond the grace period."""
    oldest = min([*(run.instant for run in _overdue(schedule, pending, now)), schedule.next_at or now])
    return not schedule.paused and now - oldest > schedule.jitter + timedelta(seconds=schedule.definition.grace_seconds)


def plan_together(group: Sequence[Schedule], pending: Mapping[str, Sequence[Pending]], now: datetime) -> list[Plan]:
    """`group` is one schedule, or the rules of one owner that coalesce into a single run."""
    if not any(is_late(schedule, pending[schedule.id], now) for schedule in group):
        return [_plan(schedule, pending[schedule.id], now, keep=None) for schedule in group]
    newest = max(group, key=lambda schedule: _newest_overdue(schedule, pending[schedule.id], now))
    keep = {"skip": 0, "catch_up": newest.definition.catch_up_limit}.get(newest.definition.misfire, 1)
    return [_plan(schedule, pending[schedule.id], now, keep if schedule is newest else 0) for schedule in group]


def pass_over_pause(schedule: Schedule, now: datetime) -> Plan:
    """Gives up the instants that have come and were never planned."""
    gap, _, next_at = schedule.definition.timetable.pass_over(schedule.next_at, now)
    return Plan(next_at, notes=[runs.missed("paused", gap)] if gap else [])


def abandon(schedule: Schedule, now: datetime) -> list[Entry]:
    """Accounts for the instants that have come and were never planned, when their rule is changed or removed."""
    gap = None
    with suppress(Exception):  # whatever keeps one from being planned, it can still be mended or deleted
        if (first := schedule.next_at) and first <= now:
            gap = Gap(first, first, 1)  # all that is known if the rule cannot be read
            gap = schedule.definition.timetable.pass_over(first, now).gap
    return [runs.missed("paused" if schedule.paused else "withdrawn", gap)] if gap else []


def _plan(schedule: Schedule, pending: Sequence[Pending], now: datetime, keep: int | None) -> Plan:
    if schedule.paused:
        return pass_over_pause(schedule, now)
    plan = Plan(schedule.next_at) if keep is None else _apply_misfire_policy(schedule, pending, now, keep)
    if plan.next_at is None:
        return plan
    others = [*pending, *(Pending.of(write.stream) for write in plan.writes)]
    oldest = min([*(run.instant for run in others if run.in_sequence), plan.next_at])
    coming = schedule.definition.timetable.onward(plan.next_at)
    for instant in islice(coming, _MAX_RUNS_PER_PASS):
        if instant > now + WINDOW:
            plan.next_at = instant
            return plan
        plan.writes.append(runs.plan_run(schedule, instant, oldest))
    plan.next_at = next(coming, None)
    return plan


def _apply_misfire_policy(schedule: Schedule, pending: Sequence[Pending], now: datetime, keep: int) -> Plan:
    """Of all overdue instants the newest `keep` get a run."""
    reason: Reason = "limit" if schedule.definition.misfire == "catch_up" else "late"
    gap, unplanned, next_at = schedule.definition.timetable.pass_over(schedule.next_at, now - schedule.jitter, keep)
    planned = _overdue(schedule, pending, now)
    kept = set(sorted({*(run.instant for run in planned), *unplanned}, reverse=True)[:keep])
    writes = [
        runs.recall(run) if run.instant in kept else runs.miss(run.stream, [run.instant], reason) for run in planned
    ]
    if kept:
        writes.append(runs.plan_series(schedule, sorted(kept), "late", due=min(kept)))
    return Plan(next_at, writes, [runs.missed(reason, gap)] if gap else [])


def _overdue(schedule: Schedule, pending: Sequence[Pending], now: datetime) -> list[Pending]:
    """With jitter, a run is overdue once the latest moment at which it might start has passed."""
    return [run for run in pending if run.occasion is None and run.instant <= now - schedule.jitter]


def _newest_overdue(schedule: Schedule, pending: Sequence[Pending], now: datetime) -> float:
    if schedule.next_at and schedule.next_at <= now - schedule.jitter:
        return schedule.definition.timetable.newest(schedule.next_at, now - schedule.jitter).timestamp()
    return max((run.instant.timestamp() for run in _overdue(schedule, pending, now)), default=float("-inf"))
