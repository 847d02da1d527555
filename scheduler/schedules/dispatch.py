"""Starts runs. Each is claimed a little early, prepared, and started by a timer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from scheduler.admission import OverlapPolicy
from scheduler.clock import DatabaseClock, Moment, format_instant
from scheduler.database import Database
from scheduler.schedules import runs
from scheduler.schedules.planner import Planner
from scheduler.schedules.runs import Pending, Reason
from scheduler.schedules.timetable import Gap
from scheduler.schedules.turns import Turns
from scheduler.worker.lease import Lease
from scheduler.writes import DONE, Entry, Event, Write

# Runs that share an instant also share one thread, so each does all but its commit this much earlier.
_WRITE_EARLY_SECONDS = 0.08


@dataclass(frozen=True, slots=True)
class Run:
    """One instant of a schedule. Exactly one of its methods must succeed."""

    schedule_id: str
    instant: datetime
    occasion: str | None  # None for a regular run
    target: str
    overlap: OverlapPolicy
    due: Moment  # nothing of the run may be visible before this
    _lease: Lease
    _is_last: bool

    @property
    def stream(self) -> str:
        return self._lease.stream

    async def start(self, work: Write, *also: Write) -> None:
        """Ends the run in the commit that opens the stream of what it starts."""
        work.schedule_id = self.schedule_id
        await self.end(self._outcome("run.started", work.stream), work, *also)

    async def already_started(self, stream: str) -> None:
        await self.end(self._outcome("run.duplicate", stream))

    async def miss(self, reason: Reason, **facts: str) -> None:
        await self.end(runs.missed(reason, Gap(self.instant, self.instant, 1), **facts))

    async def end(self, outcome: Entry, *also: Write) -> None:
        await self._lease.append([outcome], DONE if self._is_last else None, also, on=self.due)

    def _outcome(self, event_type: str, started: str) -> Entry:
        return Entry(event_type, {"instant": format_instant(self.instant), "started": started}, progress=True)


Start: TypeAlias = Callable[[], Awaitable[None]]  # is called a moment before the run is due
Prepare: TypeAlias = Callable[[Run], Awaitable[Start]]  # does ahead of the instant all that can be done then


class Dispatcher:
    def __init__(self, database: Database, clock: DatabaseClock, planner: Planner, prepare: Prepare) -> None:
        self._turns = Turns(database)
        self._clock = clock
        self._planner = planner
        self._prepare = prepare

    async def handle(self, lease: Lease, history: list[Event]) -> None:
        """The handler of run tasks."""
        planned, task, instants = history[0], Pending.of(lease.stream), runs.remaining(history)
        due, overlap = planned.task_due or task.instant, planned.facts["overlap"]
        moment = Moment(self._clock, due.timestamp())
        series = [
            Run(task.schedule_id, at, task.occasion, planned.data, overlap, moment, lease, at == instants[-1])
            for at in instants
        ]
        start_first = await self._prepare(series[0])
        await self._sleep_until(due.timestamp() - _WRITE_EARLY_SECONDS, lease)
        if lease.stopping.is_set:
            return None
        if task.occasion is None and not await self._may_start(series[0], planned, claimed_late=history[-1].at > due):
            return await series[0].miss("late")
        if planned.facts["misfire"] == "catch_up" and task.in_sequence:
            alone = planned.facts.get("oldest") == planned.facts["instant"]
            if not alone and not await self._turns.has_come(task):
                if _is_suspect(history):  # an instance runs one suspect at a time, and the run ahead may be one too
                    return None
                async with lease.idle():
                    while not lease.stopping.is_set and not await self._turns.comes_soon(task):
                        pass
        for run in series:
            if lease.stopping.is_set:
                return None
            start = start_first if run is series[0] else await self._prepare(run)
            await start()
        return None

    async def _sleep_until(self, moment: float, lease: Lease) -> None:
        """Ends early if the instance stops, so that another has the run in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as sleep:
                lease.stopping.on_set(lambda: None if sleep.expired() else sleep.reschedule(0))
                await self._clock.sleep_until(moment)
        lease.stopping.close()  # the sleep is over, and cannot be ended again

    async def _may_start(self, run: Run, planned: Event, *, claimed_late: bool) -> bool:
        """A run that may be part of an outage is decided together with the outage's other runs.

        The planner ends the tasks that it decides, so that whatever this one then writes is refused. One that it leaves
        is within the grace period as that is now, which may be longer than when the run was planned.
        """
        cutoff = self._clock.now() - planned.facts["tolerance"]
        is_late = run.instant.timestamp() < cutoff
        others_may_be = claimed_late and (
            datetime.fromisoformat(planned.facts["oldest"]).timestamp() < cutoff
            or planned.facts["misfire"] == "coalesce_owner"
        )
        if (is_late or others_may_be) and await self._planner.review(run.schedule_id):
            return True
        return not is_late


def _is_suspect(history: list[Event]) -> bool:
    """Whether the task was a suspect when the last claim took it."""
    return [event.task_state for event in history if event.task_state][-2] == "suspect"
