"""Whether scheduled jobs are doing their work."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from scheduler.database import Database

FAILING_AFTER = 3  # runs in a row

_LOOKED_BACK = 10
_SUSPECTS = 1000
_MOST_RULES = 20  # of one workflow


class Job(NamedTuple):
    id: str
    name: str
    outcomes: list[str]  # of its latest runs that have one, newest first: succeeded, failed or missed

    @property
    def bad_in_a_row(self) -> list[str]:
        return list(takewhile("succeeded".__ne__, self.outcomes))

    @property
    def is_failing(self) -> bool:
        """One that has had fewer runs is judged by those."""
        return bool(self.outcomes) and "succeeded" not in self.outcomes[:FAILING_AFTER]

    def __str__(self) -> str:
        bad = self.bad_in_a_row
        verbs = {"failed": "failed", "missed": "were missed" if len(bad) > 1 else "was missed"}
        runs = f"{len(bad)} runs" if len(bad) > 1 else "run"
        return f'The last {runs} of "{self.name}" {" or ".join(verbs[each] for each in sorted(set(bad)))}.'


async def failing_jobs(database: Database) -> list[Job]:
    suspects = [row["id"] for row in await database.fetch("jobs.suspects", _SUSPECTS)]
    return [job for job in await jobs(database, suspects) if job.is_failing]


async def schedules_called(database: Database, name: str) -> list[str]:
    """The ids of the schedule with that name or id, or of the schedules of such a workflow."""
    return [row["id"] for row in await database.fetch("overview.schedules_called", name, _MOST_RULES)]


async def jobs(database: Database, schedule_ids: Sequence[str]) -> list[Job]:
    """Leaves out those that are paused or have finished."""
    found = []
    for row in await database.fetch("jobs.outcomes", schedule_ids, _LOOKED_BACK):
        outcomes = [outcome for outcome, runs in row["outcomes"] if outcome for _ in range(min(runs, _LOOKED_BACK))]
        found.append(Job(row["id"], row["name"], outcomes[:_LOOKED_BACK]))
    return found
