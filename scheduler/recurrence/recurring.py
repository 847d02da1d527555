"""A cron schedule thinned to every Nth hour, day, week or month of the local calendar."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from math import gcd

from scheduler.recurrence.cron import Cron
from scheduler.recurrence.pattern import EVERY_DAY
from scheduler.recurrence.timeline import DAY, FIRST, HOUR, LAST, offset_at, readings, to_datetime, to_day, to_seconds

_A_SUNDAY = 3 * DAY  # 4 January 1970


class Unit(StrEnum):
    HOURS = "hours"
    DAYS = "days"
    WEEKS = "weeks"
    MONTHS = "months"

    def period_of(self, wall: int) -> int:
        if self is Unit.MONTHS:
            moment = to_datetime(min(max(wall, FIRST), LAST))
            return moment.year * 12 + moment.month - 1
        return (wall - _A_SUNDAY) // _LENGTHS[self]

    def start_of(self, period: int) -> int:
        if self is Unit.MONTHS:
            year, month = divmod(period, 12)
            return to_day(date(year, month + 1, 1)) * DAY if year <= date.max.year else LAST + 1
        return _A_SUNDAY + period * _LENGTHS[self]


_LENGTHS = {Unit.HOURS: HOUR, Unit.DAYS: DAY, Unit.WEEKS: 7 * DAY}


@dataclass(frozen=True, slots=True)
class RecurringCron:
    """Runs in rounds. A round is the matches of one period, and the next opens at least `every` periods later.

    Where a round opens depends on the one before, so crossing an outage costs a step per round, but not per match.
    """

    cron: Cron
    every: int
    unit: Unit

    def instants(self, after: datetime, previous: datetime | None = None) -> Iterator[datetime]:
        start = to_seconds(after) + 1
        opening = (
            self._latest_opening(to_seconds(previous), start) if previous else next(self.cron.matches(start), None)
        )
        while opening is not None:
            for instant in self.cron.matches(max(start, opening), self._end_of_round(opening)):
                if instant == opening or self._same_period(opening, instant):
                    yield to_datetime(instant)
            opening = self._next_opening(opening)

    def last_until(self, until: datetime, previous: datetime) -> datetime | None:
        start, end = to_seconds(previous) + 1, to_seconds(until) + 1
        opening = self._latest_opening(start - 1, end)
        end = min(end, self._end_of_round(opening))
        while (last := self.cron.last_match(max(start, opening), end)) is not None:
            if self._same_period(opening, last):
                return to_datetime(last)
            end = last
        return None

    def _latest_opening(self, opening: int, end: int) -> int:
        while (following := self._next_opening(opening)) is not None and following < end:
            opening = self._skip_steady_rounds(following, end) if self.unit is Unit.HOURS else following
        return opening

    def _skip_steady_rounds(self, opening: int, end: int) -> int:
        """Rounds of hours are many. If each hour that they come to matches, only a clock change can shift them."""
        zone, pattern = self.cron.zone, self.cron.pattern
        if pattern.dates != EVERY_DAY or end - opening < 3 * DAY:
            return opening
        hour = self._period(opening)
        if any((hour + step) % 24 not in pattern.hours for step in range(0, 24, gcd(self.every, 24))):
            return opening
        steady, offset = opening, offset_at(zone, opening)
        while steady + 2 * DAY < end and offset_at(zone, steady + 2 * DAY) == offset == offset_at(zone, steady + DAY):
            steady += DAY
        return steady - (steady - opening) % (self.every * HOUR)

    def _next_opening(self, opening: int) -> int | None:
        period = self._period(opening) + self.every
        earliest, _ = readings(self.cron.zone, self.unit.start_of(period))
        return next((instant for instant in self.cron.matches(earliest) if self._period(instant) >= period), None)

    def _end_of_round(self, opening: int) -> int:
        _, latest = readings(self.cron.zone, self.unit.start_of(self._period(opening) + 1))
        return latest

    def _period(self, instant: int) -> int:
        return self.unit.period_of(instant + offset_at(self.cron.zone, instant))

    def _same_period(self, one: int, other: int) -> bool:
        if self.unit is Unit.HOURS and offset_at(self.cron.zone, one) != offset_at(self.cron.zone, other):
            return False  # the two copies of a repeated hour share only their number
        return self._period(one) == self._period(other)
