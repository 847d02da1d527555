"""The events of runs.

A run's stream is `run:<schedule>:<revision>:<instant>`. Extra runs (those started after an outage, by a
backfill or by hand) share one stream and one task, which keeps them in order: it holds a `run.planned` for each,
and then an outcome for each.

A run's dedup key is its stream, so a withdrawn run can be planned again under a later revision. Its execution has
another key, without the revision, so that an instant still starts once.
"""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple, Self

from scheduler.clock import format_instant
from scheduler.schedules.model import Schedule
from scheduler.schedules.timetable import Gap, jittered
from scheduler.writes import DONE, Entry, Event, Move, Write

RUN = "run"  # the kind of task
MISSED = "run.missed"

Occasion = Literal["late", "backfill", "manual"]
Reason = Literal["late", "limit", "paused", "withdrawn", "overlap", "unpublished", "crashed"]


class Pending(NamedTuple):
    """A run task, as far as its name describes it."""

    stream: str
    schedule_id: str
    occasion: str | None  # None for a regular run
    instant: datetime  # the first, if there are several

    @classmethod
    def of(cls, stream: str) -> Self:
        _, schedule_id, variant, instant = stream.split(":", 3)
        occasion = None if variant.isdigit() else variant.partition("-")[0]
        return cls(stream, schedule_id, occasion, datetime.fromisoformat(instant))

    @property
    def in_sequence(self) -> bool:
        return self.occasion in (None, "late")


def plan_run(schedule: Schedule, instant: datetime, oldest: datetime) -> Write:
    """`oldest` is the schedule's oldest run that has not started, so that most runs can tell that they are alone."""
    definition = schedule.definition
    facts = {"oldest": format_instant(oldest), "tolerance": definition.grace_seconds + definition.jitter_seconds}
    due = jittered(instant, definition.jitter_seconds, schedule.id)
    return _planned(schedule, str(schedule.revision), [instant], due, facts)


def plan_series(schedule: Schedule, instants: Sequence[datetime], occasion: Occasion, due: datetime) -> Write:
    return _planned(schedule, f"{occasion}-{secrets.token_hex(4)}", instants, due, {"occasion": occasion})


def remaining(history: Sequence[Event]) -> list[datetime]:
    """The instants of a run stream that have no outcome yet."""
    events = [event for event in history if not event.is_bookkeeping]
    planned = [datetime.fromisoformat(event.facts["instant"]) for event in events if event.type == "run.planned"]
    return planned[len(events) - len(planned) :]


def missed(reason: Reason, gap: Gap, **facts: str) -> Entry:
    extent = {"from": format_instant(gap.first), "to": format_instant(gap.last), "count": gap.size}
    return Entry(MISSED, {"reason": reason, **extent, **facts}, progress=True)


def miss(stream: str, instants: Sequence[datetime], reason: Reason) -> Write:
    return Write(stream, [missed(reason, Gap(instants[0], instants[-1], len(instants)))], DONE, needs_task=True)


def recall(run: Pending) -> Write:
    """Ends a run's task without deciding its instant, which is planned anew."""
    return Write(run.stream, [Entry("run.recalled", {"instant": format_instant(run.instant)})], DONE, needs_task=True)


def _planned(
    schedule: Schedule, variant: str, instants: Sequence[datetime], due: datetime, facts: dict[str, object]
) -> Write:
    definition = schedule.definition
    first, *others = map(format_instant, instants)
    stream = f"{RUN}:{schedule.id}:{variant}:{first}"
    facts = {"instant": first, "misfire": definition.misfire, "overlap": definition.overlap, **facts}
    entries = [Entry("run.planned", facts, definition.target)]
    entries += (Entry("run.planned", {"instant": instant}) for instant in others)
    return Write(
        stream,
        entries,
        Move("waiting", at=due),
        after_seq=0,
        dedup_key=stream,
        subject=schedule.subject,
        schedule_id=schedule.id,
    )
