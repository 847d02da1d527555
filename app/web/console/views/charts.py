"""The overview's four series. A period of any size costs at most a fixed number of rows for each of its bars."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import NamedTuple, get_args

from app.services.executions.summary import Status
from app.web.console.views.lookups import BY_INDEX
from engine.history.events import Mode
from scheduler.database import Database

COUNTED = 1000  # executions for each bar
QUEUE_SAMPLE = 300
LATENESS_SAMPLE = 10
_BEGINNING = datetime.fromtimestamp(0, UTC)


class Period(NamedTuple):
    label: str
    bars: int
    step: timedelta

    def starts(self, now: datetime) -> list[datetime]:
        """On round times, so that bars keep their height from one look to the next. The last one holds `now`."""
        last = now - (now - _BEGINNING) % self.step
        return [last - back * self.step for back in reversed(range(self.bars))]


PERIODS = {
    "1h": Period("hour", 30, timedelta(minutes=2)),
    "24h": Period("24 hours", 48, timedelta(minutes=30)),
    "7d": Period("7 days", 42, timedelta(hours=4)),
}


class Bar(NamedTuple):
    start: datetime
    value: float
    exact: bool = True


class Series(NamedTuple):
    bars: list[Bar]

    @property
    def total(self) -> float:
        return sum(bar.value for bar in self.bars)

    @property
    def peak(self) -> float:
        return max(bar.value for bar in self.bars)

    @property
    def exact(self) -> bool:
        return all(bar.exact for bar in self.bars)

    def top(self, of_seconds: bool) -> float:
        """A round amount for the axis to end at."""
        base = next((size for size in (86400, 3600, 60) if of_seconds and self.peak >= size), 1)
        unit = base * 10 ** math.floor(math.log10(self.peak / base or 1))
        return float(next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= self.peak))


class Charts(NamedTuple):
    throughput: Series
    failures: Series
    backlog: Series
    lateness: Series


async def charts(database: Database, period: Period, now: datetime) -> Charts:
    starts, step, modes = period.starts(now), period.step, get_args(Mode)
    ends = [start + step for start in starts]
    async with database.transaction(BY_INDEX) as session:
        created = await session.fetch("console.throughput", starts, step, COUNTED)
        failed = await session.fetch("overview.failures", starts, ends, ["error", "crashed"], COUNTED)
        still_queued = await session.fetch("console.still_queued", [_BEGINNING, *ends[:-1]], ends, modes, COUNTED)
        started_later = await session.fetch("console.started_later", ends, QUEUE_SAMPLE)
        late = await session.fetch("console.lateness", starts, step, get_args(Status), LATENESS_SAMPLE)
    return Charts(
        Series([_throughput(start, *row) for start, row in zip(starts, created, strict=True)]),
        Series([Bar(start, count, count < COUNTED) for start, (count,) in zip(starts, failed, strict=True)]),
        _backlog(starts, [row["count"] for row in still_queued], [row["count"] for row in started_later]),
        Series([Bar(start, max(seconds or 0, 0)) for start, (seconds,) in zip(starts, late, strict=True)]),
    )


def _throughput(start: datetime, count: int, kept: int, marks: Sequence[int] | None) -> Bar:
    """Event ids, unlike times, grow with the work done, so a burst does not mislead the estimate."""
    if not marks:
        return Bar(start, kept)
    first, sampled, last = marks
    return Bar(start, max(kept, round(kept * (last - first) / max(sampled - first, count))), exact=False)


def _backlog(starts: Sequence[datetime], still_queued: Sequence[int], started_later: Sequence[int]) -> Series:
    """What was queued at the end of a bar either still is, or has started since."""
    complete = accumulate((count < COUNTED for count in still_queued), min)
    columns = zip(starts, accumulate(still_queued), started_later, complete, strict=True)
    return Series([Bar(start, old + new, whole and new < QUEUE_SAMPLE) for start, old, new, whole in columns])
