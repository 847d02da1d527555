"""The wall times that a cron expression matches, in no particular zone."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from croniter import croniter

from scheduler.recurrence.timeline import DAY, FIRST, HOUR, MINUTE, to_datetime, to_day

EVERY_DAY = (f"* {','.join(map(str, range(1, 13)))} *",)


@dataclass(frozen=True, slots=True)
class Pattern:
    """Sorted values of the time fields, and the dates as alternatives, each `day month weekday` as croniter spells it.

    croniter searches the calendar, which is the slow part and the same for all schedules that share their dates, so
    its answers are cached. The time of day is a look-up.
    """

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    dates: tuple[str, ...]

    def first_from(self, wall: int) -> int | None:
        """The first match at or after `wall`; None if the calendar ends before it."""
        today, now = divmod(max(wall, FIRST), DAY)
        time = self._first_time_from(now)
        day = _first_day_from(self.dates, today if time < DAY else today + 1)
        if day is None:
            return None
        return day * DAY + (time if day == today else self._first_time_from(0))

    def _first_time_from(self, now: int) -> int:
        """The first matching second of the day from `now`; a whole day if none is left."""
        for hour in self.hours[bisect_left(self.hours, now // HOUR) :]:
            into_hour = now - hour * HOUR
            for minute in self.minutes[bisect_left(self.minutes, into_hour // MINUTE) :]:
                index = bisect_left(self.seconds, into_hour - minute * MINUTE)
                if index < len(self.seconds):
                    return hour * HOUR + minute * MINUTE + self.seconds[index]
        return DAY


@lru_cache(maxsize=16384)
def _first_day_from(dates: tuple[str, ...], day: int) -> int | None:
    found = []
    for alternative in dates:
        try:
            # croniter looks strictly ahead, so asking at midnight for noon includes the day itself.
            noon = croniter(f"0 12 {alternative}", to_datetime(day * DAY).replace(tzinfo=None)).get_next(datetime)
        except (ValueError, OverflowError):  # the search ran past the year 9999
            continue
        found.append(to_day(noon))
    return min(found, default=None)
