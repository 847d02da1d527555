"""A schedule's past and coming runs."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from app.services.queries.runs import WHY_MISSED
from app.services.schedules import listing
from app.web.console.views.lookups import by_index
from scheduler.database import Database, Row
from scheduler.schedules import Schedule
from scheduler.schedules.runs import MISSED, Pending

NEWEST = ("~", 0)
_COMING = 5
_OVERDUE_AFTER_SECONDS = 5


class Run(NamedTuple):
    instant: datetime
    state: str
    execution_id: int | None = None
    recorded_at: datetime | None = None
    occasion: str | None = None
    reason: str | None = None  # these four are of a miss, which may cover a range
    last: datetime | None = None
    size: int = 1
    made_up: int = 0


class Strip(NamedTuple):
    schedule: listing.Schedule
    workflow_id: str | None
    zone: tzinfo
    past: list[Run]  # oldest first
    coming: list[Run]
    older: str | None  # where the page before begins, if there is one

    @property
    def is_overdue(self) -> bool:
        return any(run.state == "overdue" for run in self.coming)

    @property
    def last_miss(self) -> Run | None:
        return next((run for run in reversed(self.past) if run.reason), None)


async def strips(
    database: Database, rows: Sequence[Row], zone: tzinfo, now: datetime, length: int, before: tuple[str, int] = NEWEST
) -> list[Strip]:
    """`rows` are those of a list of schedules. Each strip is in its schedule's zone, if that has one."""
    outcomes: dict[str, list[Row]] = defaultdict(list)
    for outcome in await by_index(database, "console.runs", [row["id"] for row in rows], *before, length + 1):
        outcomes[outcome["schedule_id"]].append(outcome)
    return [_strip(row, outcomes[row["id"]], zone, now, length) for row in rows]


def _strip(row: Row, outcomes: Sequence[Row], zone: tzinfo, now: datetime, length: int) -> Strip:
    shown, schedule = listing.described(row), Schedule.of(row)
    coming: list[Run] = []
    if shown["nextRun"] and not schedule.problem:
        first = datetime.fromisoformat(shown["nextRun"]).astimezone(UTC)
        on_its_way = row["status"] == "active" and _upcoming(schedule, first)
        instants = islice(schedule.definition.timetable.onward(first), _COMING) if on_its_way else [first]
        late = now - timedelta(seconds=shown["jitterSeconds"] + _OVERDUE_AFTER_SECONDS)
        coming = [Run(instant, "overdue" if instant < late else "coming") for instant in instants]
    with suppress(KeyError):  # the rule has no zone, or one that this machine does not know
        zone = ZoneInfo(shown["schedule"]["timezone"])
    past = [run for run in map(_run, reversed(outcomes[:length])) if run.made_up < run.size]
    oldest = "{instant}_{id}".format_map(outcomes[length - 1]) if len(outcomes) > length else None
    return Strip(shown, schedule.subject, zone, past, coming, oldest)


def _upcoming(schedule: Schedule, instant: datetime) -> bool:
    """A run by hand may be next, and the series does not go on from that."""
    with suppress(ValueError):
        return any(schedule.definition.timetable.between(instant, instant, schedule.origin or instant))
    return False


def _run(outcome: Row) -> Run:
    facts, at = outcome["facts"], outcome["at"]
    if outcome["type"] == MISSED:
        first, last = map(datetime.fromisoformat, (facts["from"], facts["to"]))
        return Run(
            first,
            "missed",
            recorded_at=at,
            reason=WHY_MISSED[facts["reason"]],
            last=last,
            size=facts["count"],
            made_up=outcome["made_up"],
        )
    instant, occasion = datetime.fromisoformat(facts["instant"]), Pending.of(outcome["stream"]).occasion
    return Run(instant, outcome["status"] or "forgotten", outcome["execution_id"], at, occasion)
