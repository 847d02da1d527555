"""A recurrence between a start and an end date, to the millisecond. Pure."""

import functools
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, islice, takewhile
from typing import NamedTuple, Self

from scheduler.recurrence import Recurrence, parse_recurrence
from scheduler.recurrence.elapsed import Interval, OneOff
from scheduler.recurrence.recurring import RecurringCron

MAX_COUNTED = 10_000
_TICK = timedelta(microseconds=1)


class Gap(NamedTuple):
    """Consecutive instants that get no run. A `size` of MAX_COUNTED means at least that many."""

    first: datetime
    last: datetime
    size: int


class Passed(NamedTuple):
    gap: Gap | None
    kept: list[datetime]
    next_at: datetime | None


@dataclass(frozen=True, slots=True)
class Timetable:
    recurrence: Recurrence
    start_at: datetime | None
    end_at: datetime | None

    @classmethod
    def of(cls, recurrence: str, start_at: datetime | None, end_at: datetime | None) -> Self:
        return cls(_parsed(recurrence), start_at and to_millisecond(start_at), end_at)

    def begin(self, now: datetime) -> tuple[datetime | None, datetime | None]:
        """The origin of a series that is set up now, and its first instant to plan."""
        origin = self.origin(now := to_millisecond(now))
        if isinstance(self.recurrence, OneOff):  # one whose time has just passed is late, not void
            return origin, origin if self.allows(self.recurrence.at) else None
        return origin, self.first_after(now, origin)

    def origin(self, now: datetime) -> datetime | None:
        """The first instant from the start date on, even if that has passed, or else the first after `now`."""
        match self.recurrence:
            case OneOff(at):
                return at
            case Interval(second=None) if self.start_at:
                return self.start_at
            case _:
                return next(self.recurrence.instants(self.start_at - _TICK if self.start_at else now), None)

    def includes(self, instant: datetime, origin: datetime | None) -> bool:
        return self.first_after(instant - _TICK, origin) == instant

    def allows(self, instant: datetime) -> bool:
        return (self.start_at or instant) <= instant <= (self.end_at or instant)

    def first_after(self, moment: datetime, known: datetime | None) -> datetime | None:
        """`known` is an instant of the series. If it is later than `moment`, no other lies between them."""
        if known is None:
            return None
        first = known if known > moment else next(self.recurrence.instants(moment, known), None)
        return first if first and self.allows(first) else None

    def onward(self, first: datetime) -> Iterator[datetime]:
        return takewhile(self.allows, chain([first], self.recurrence.instants(first, first)))

    def between(self, start: datetime, end: datetime, origin: datetime) -> Iterator[datetime]:
        """Includes both ends. Raises ValueError if the series does not reach back to `start`."""
        start = max(start, self.start_at or start)
        if isinstance(self.recurrence, RecurringCron) and start <= origin:
            if next(self.recurrence.cron.instants(start - _TICK)) < origin:
                raise ValueError("the schedule counts its periods from its first run, so it has no earlier instants")
            instants = self.onward(origin)
        else:  # an interval counts back from its origin as well as forward
            instants = self.recurrence.instants(start - _TICK, origin)
        return takewhile(lambda instant: instant <= end and self.allows(instant), instants)

    def newest(self, first: datetime, until: datetime) -> datetime:
        return self.recurrence.last_until(min(until, self.end_at or until), first) or first

    def pass_over(self, first: datetime | None, until: datetime, keep: int = 0) -> Passed:
        """Splits the instants from `first` to `until` into the newest `keep` and the rest. The cost is bounded."""
        if first is None or first > until:
            return Passed(None, [], first)
        instants = list(islice(takewhile(until.__ge__, self.onward(first)), MAX_COUNTED + keep))
        count = max(0, len(instants) - keep)
        if count == MAX_COUNTED:
            instants = self._tail(first, until, keep + 1)
        kept = instants[max(0, len(instants) - keep) :]
        gap = Gap(first, instants[-keep - 1], count) if count else None
        return Passed(gap, kept, self.first_after(until, instants[-1]))

    def _tail(self, first: datetime, until: datetime, count: int) -> list[datetime]:
        """The newest `count` of at least as many instants, by bisection.

        A series that counts periods is walked from an instant that is known, so that one moves up with the search.
        """
        known, low, high = first, first, until
        while True:
            middle = low + (high - low) / 2
            start = self.newest(known, middle)
            tail = list(islice(takewhile(until.__ge__, self.onward(start)), 2 * count + 1))
            if len(tail) < count:
                high = middle
            elif len(tail) > 2 * count:
                known, low = start, middle
            else:
                return tail[-count:]


def jittered(instant: datetime, jitter_seconds: int, seed: str) -> datetime:
    """When the run of an instant starts: the same on every instance, and however often it is planned."""
    if not jitter_seconds:
        return instant
    digest = hashlib.sha256(f"{seed}:{instant.timestamp()}".encode()).digest()
    return instant + timedelta(milliseconds=int.from_bytes(digest[:8]) % (jitter_seconds * 1000))


def to_millisecond(moment: datetime) -> datetime:
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


@functools.lru_cache(maxsize=4096)
def _parsed(text: str) -> Recurrence:
    recurrence = parse_recurrence(json.loads(text))
    return OneOff(to_millisecond(recurrence.at)) if isinstance(recurrence, OneOff) else recurrence
