"""What an operator watches. The labels are bounded: the log says which schedule it was."""

from typing import get_args

from prometheus_client import Counter, Histogram

from scheduler.database import Database
from scheduler.schedules.runs import Reason

_BATCH = 10_000
_POLL_SECONDS = 15.0

_missed = Counter("onceward_runs_missed", "Runs that did not happen", ["reason"])
for _reason in get_args(Reason):
    _missed.labels(_reason)  # from zero, so that the first one shows

dispatch_lag = Histogram(
    "onceward_dispatch_lag_seconds",
    "From the moment a run is due until its first node begins",
    buckets=[0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5, 15, 60],
)


async def count_misses(database: Database) -> float:
    """Takes committed misses that no other instance has taken, so that the sum over instances has each once."""
    taken = await database.fetch("schedules.take_uncounted_misses", _BATCH)
    for row in taken:
        _missed.labels(row["reason"]).inc(row["runs"])
    return 0 if sum(row["events"] for row in taken) == _BATCH else _POLL_SECONDS
