"""Every metric of an instance: what it has counted, and the gauges that are read when someone asks."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import GaugeMetricFamily as Gauge

from app.services.budgets import reports
from app.services.executions.journal import EXECUTION
from app.services.queries.jobs import jobs, schedules_called
from app.services.queries.status import TASK_KINDS
from scheduler.budget import Budget
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.errors import Unavailable
from scheduler.schedules.metrics import count_misses
from scheduler.worker import Worker

COUNT_LIMIT = 100_000

_PATIENCE_SECONDS = 2
_FRESH_SECONDS = 1


class Readings:
    def __init__(
        self,
        database: Database,
        clock: DatabaseClock,
        workers: Sequence[Worker],
        budgets: Sequence[Budget],
        job_names: Sequence[str] = (),
    ) -> None:
        self._job_names = job_names
        self._database = database
        self._clock = clock
        self._workers = workers
        self._budgets = budgets
        self._reading: asyncio.Task[list[Gauge]] | None = None
        self._read_at = -math.inf
        self.of_group: Callable[[], Awaitable[list[Metric]]] | None = None  # adds up `own` of all its processes

    async def take(self, *, whole_group: bool = False) -> list[Metric]:
        """If the database does not answer in time, its gauges are left out: an old value would pass for a new one."""
        shared = await self._shared_gauges()
        up = Gauge("onceward_database_up", "Whether the database answered this reading", bool(shared))
        skew = self._clock.now() - time.time()
        ahead = Gauge("onceward_clock_skew_seconds", "How far the database's clock is ahead of this machine's", skew)
        own = await self.of_group() if whole_group and self.of_group else self.own()
        return [*own, ahead, up, *shared]

    def own(self) -> list[Metric]:
        return [*map(_without_created_series, REGISTRY.collect()), *self._own_gauges()]

    def _own_gauges(self) -> Iterator[Gauge]:
        slots = Gauge("onceward_slots", "Tasks that this instance can run at once", labels=["kind"])
        in_use = Gauge("onceward_slots_in_use", "Slots that hold a task", labels=["kind"])
        for worker in self._workers:
            slots.add_metric([worker.kind], worker.slots)
            in_use.add_metric([worker.kind], worker.slots_in_use)
        yield from (slots, in_use, *budget_gauges(self._budgets))

    async def _shared_gauges(self) -> list[Gauge]:
        """Anyone may scrape, so all scrapes share one query of the database, and its result is reused for a second."""
        if self._reading is None or (self._reading.done() and time.monotonic() - self._read_at > _FRESH_SECONDS):
            self._reading = asyncio.create_task(self._read_cluster())
        with suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(self._reading), _PATIENCE_SECONDS)
        return []

    async def _read_cluster(self) -> list[Gauge]:
        try:
            await count_misses(self._database)
            return await cluster_gauges(self._database) + await job_gauges(self._database, self._job_names)
        except Unavailable:
            return []
        finally:
            self._read_at = time.monotonic()


def budget_gauges(budgets: Sequence[Budget]) -> list[Gauge]:
    """Only the largest holder of an exhausted budget is named, so a budget has one such series at most."""
    gauges = {
        "capacity": Gauge("onceward_budget_capacity", "The size of a budget", labels=["budget"]),
        "used": Gauge("onceward_budget_used", "How much of it is held", labels=["budget"]),
        "exhausted": Gauge("onceward_budget_exhausted", "Whether some work can get no more of it", labels=["budget"]),
    }
    held = Gauge("onceward_budget_held", "What an exhausted budget's largest holder has", labels=["budget", "workflow"])
    for report in reports(budgets):
        for field, gauge in gauges.items():
            gauge.add_metric([report["name"]], report[field])
        for holder in report["holders"][:1] if report["exhausted"] else ():
            held.add_metric([report["name"], holder["workflowId"] or ""], holder["held"])
    return [*gauges.values(), held]


async def cluster_gauges(database: Database) -> list[Gauge]:
    """The gauges of the whole cluster, which every instance reports alike."""
    async with database.session() as session:
        due = await session.fetch("telemetry.backlog", TASK_KINDS, COUNT_LIMIT)
        (blocked,) = await session.fetch("telemetry.blocked", COUNT_LIMIT)
        dead = await session.fetch("telemetry.dead_letters", TASK_KINDS, COUNT_LIMIT)
        unstarted = await session.fetchrow("schedules.longest_unstarted")
        (snapshot,) = await session.fetch("telemetry.oldest_snapshot")
    backlog = Gauge("onceward_backlog", "Tasks that are due or blocked, and not running", labels=["kind", "state"])
    age = Gauge("onceward_backlog_age_seconds", "For how long the oldest has been so", labels=["kind", "state"])
    for kind, state, tasks, seconds in (*map(tuple, due), (EXECUTION, "blocked", *blocked)):
        backlog.add_metric([kind, state], tasks)
        age.add_metric([kind, state], seconds)
    dead_letters = Gauge("onceward_dead_letters", "Tasks set aside after crashing again and again", labels=["kind"])
    for kind, tasks in dead:
        dead_letters.add_metric([kind], tasks)
    return [
        backlog,
        age,
        dead_letters,
        Gauge(
            "onceward_dispatch_overdue_seconds",
            "The longest that a scheduled execution has been waiting for its first worker",
            unstarted["seconds"] if unstarted else 0,
        ),
        Gauge("onceward_oldest_snapshot_age_seconds", "The oldest transaction that holds back vacuum", snapshot[0]),
        Gauge("onceward_oldest_snapshot_transactions", "Transactions begun since the oldest snapshot", snapshot[1]),
    ]


async def job_gauges(database: Database, names: Sequence[str]) -> list[Gauge]:
    """Only for the jobs that the settings name, which bounds the series. A workflow goes by its worst schedule."""
    bad = Gauge("onceward_job_bad_runs", "Its latest runs in a row that failed or were missed", labels=["name"])
    success = Gauge("onceward_job_last_success_timestamp_seconds", "When a run of it last succeeded", labels=["name"])
    for name in dict.fromkeys(names):
        if ids := await schedules_called(database, name):
            bad.add_metric([name], max((len(job.bad_in_a_row) for job in await jobs(database, ids)), default=0))
            success.add_metric([name], await database.fetchval("jobs.last_success", ids) or 0)
    return [bad, success] if names else []


def _without_created_series(family: Metric) -> Metric:
    """The library adds a `_created` series to every other, which Prometheus would store and never use."""
    family.samples = [sample for sample in family.samples if sample.name != f"{family.name}_created"]
    return family
