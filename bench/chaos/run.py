"""One run, from an empty database to a verdict."""

import asyncio
import functools
import math
import time
from contextlib import AsyncExitStack
from typing import NamedTuple

import aiohttp

from bench.chaos import aftermath, workloads
from bench.chaos.bystanders import RECOVERY_LEASES
from bench.chaos.callers import Callers
from bench.chaos.checks import violations_in
from bench.chaos.faults import Faults
from bench.chaos.plan import plan_faults
from bench.chaos.postgres import Postgres
from bench.chaos.proxy import Proxy
from bench.chaos.records import Records, attribute_calls, name_agents_calls, read_log
from bench.chaos.seats import HAS_AGENTS, Seat
from bench.chaos.stalls import watch_for_stalls
from bench.chaos.upstream import recording_upstream
from bench.chaos.workers import function_workers

LEASE_SECONDS = 3
_STUCK_SECONDS = 60
_MOST_FAULTS_PENDING = 4
_CALM_EVERY = 25  # faults
_LOADS_LEFT = "select count(*) from onceward.tasks join onceward.workflows on id = subject and name = any ($1)"
_RUNS_LEFT = """
select count(*) from (
    select next_at from onceward.schedules
    union all
    select right(stream, 24)::timestamptz from onceward.tasks where kind = 'run'
) due (instant)
where instant < to_timestamp($1)
"""


class Size(NamedTuple):
    executions: int
    faults: int
    instances: int
    seconds_per_fault: float
    scale: float = 1  # of the loads
    late_after: float = 2  # seconds
    least_timed: int = 20  # bystanders, or else their check would pass for want of any


async def run_chaos(seed, size, logs, show=lambda stage, executions, faults: None):
    """Gives the records, and the violations by check. `show` is told how far it has come."""
    records = Records(LEASE_SECONDS, size.late_after, size.least_timed)
    async with AsyncExitStack() as stack:
        postgres = await stack.enter_async_context(Postgres(logs).running())
        upstream_url = await stack.enter_async_context(recording_upstream(seed, records))
        seats = []
        for number in range(1, size.instances + 1):
            seats.append(Seat(number, await stack.enter_async_context(Proxy(postgres)), logs, LEASE_SECONDS))
            stack.callback(seats[-1].kill)
        await asyncio.gather(*(seat.start() for seat in seats))
        ids = await asyncio.to_thread(workloads.publish_workflows, seats[0].server, upstream_url)
        if HAS_AGENTS:
            ids |= await asyncio.to_thread(workloads.publish_agent, seats[0].server, upstream_url)
        workers = await stack.enter_async_context(function_workers(seats, upstream_url, logs, records))
        ids["timer"], ids["trigger"] = await asyncio.to_thread(workloads.publish_timer, seats[0].server, upstream_url)
        ids |= await asyncio.to_thread(workloads.create_schedules, seats[0].server, ids, upstream_url)
        scheduled_from = math.ceil(time.time())

        timeout, connector = aiohttp.ClientTimeout(3 * LEASE_SECONDS), aiohttp.TCPConnector(limit=0)
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=timeout, connector=connector))
        callers = Callers(session, seats, postgres, records)
        faults = Faults(seats, postgres, records, callers, workers, size.scale)
        stack.push_async_callback(callers.hang_up)

        def stage(name):
            show(name, callers.executions, faults.done)

        async with asyncio.TaskGroup() as group:
            watching = group.create_task(watch_for_stalls(records, postgres, seats))
            await _drive(seed, size, callers, faults, postgres, stage)
            stage("Settling")
            records.scheduled = range(scheduled_from, math.ceil(time.time()))
            await _settle(records.scheduled.stop, seats[0].server, ids["timer"], callers, postgres)
            watching.cancel()

        stage("Checking")
        async with postgres.connection() as connection:
            records.events = await read_log(connection, ids)
        attribute_calls(records)
        name_agents_calls(records.events)
        await asyncio.to_thread(_leave_some_waiting, seats[0].server)
        await asyncio.gather(*(worker.drain() for worker in workers.all))
        await asyncio.gather(*(seat.stop() for seat in seats))
        violations, unverified = await asyncio.gather(
            asyncio.to_thread(violations_in, records), aftermath.verify_passes(postgres)
        )
        stage("Rebuilding")
        return records, violations | {
            "instances_exit_only_when_told": [text for each in (*seats, *workers.all) for text in each.surprises],
            "verify_passes": unverified,
            "rebuild_gives_the_same_state": await aftermath.rebuild_gives_the_same_state(postgres),
        }


async def _drive(seed, size, callers, faults, postgres, stage):
    """Faults are spread evenly over the executions, and the callers go on until the last one is over.

    Now and then they pause, and the loads run alone, since a fault would excuse the bystanders for being late.
    """

    def enough():
        stage("Driving")
        return callers.executions >= size.executions and faults.done == size.faults

    per_second = size.executions / (size.faults * size.seconds_per_fault)
    async with asyncio.TaskGroup() as group:
        group.create_task(callers.send(workloads.orders(seed, with_agents=HAS_AGENTS), per_second, enough))
        for place, fault in enumerate(plan_faults(seed, size.faults, size.instances)):
            if place % _CALM_EVERY == 0:
                while faults.done < place:  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                with callers.only_greeting():
                    await asyncio.sleep(RECOVERY_LEASES * LEASE_SECONDS if place else 0)
                    await faults.overload(None, None)
                    async with postgres.connection() as connection:
                        await _dwindles(functools.partial(connection.fetchval, _LOADS_LEFT, list(workloads.LOADS)))
            due = size.executions * (place + 0.5) / size.faults
            while callers.executions < due or place - faults.done >= _MOST_FAULTS_PENDING:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            group.create_task(faults.inject(fault))
    await faults.ensure_a_takeover()


async def _settle(until, server, timer_id, callers, postgres):
    """Removes the schedules once their runs are over, and waits for the rest. What stays open, the checks will name."""

    async def is_kept(name):
        removal = (
            ("POST", f"/workflows/{timer_id}/unpublish") if name == "trigger" else ("DELETE", f"/schedules/{name}")
        )
        return (await asyncio.to_thread(server.api, *removal)).status >= 500

    async def work_left():
        return callers.still_waiting() + await connection.fetchval("select count(*) from onceward.tasks")

    async with postgres.connection() as connection:
        await _dwindles(lambda: connection.fetchval(_RUNS_LEFT, until))
        for name in workloads.SCHEDULES:
            await _dwindles(functools.partial(is_kept, name))
        await _dwindles(work_left)


async def _dwindles(count):
    """Waits for zero, however slow the machine is, unless the count has stopped falling."""
    lowest, fell_at = math.inf, time.monotonic()
    while (left := await count()) and time.monotonic() - fell_at < _STUCK_SECONDS:
        if left < lowest:
            lowest, fell_at = left, time.monotonic()
        await asyncio.sleep(0.2)


def _leave_some_waiting(server):
    """So that there are tasks, tickets and messages to rebuild."""
    server.api("POST", "/messages", {"name": "unheard"})
    for _ in range(3):
        server.call("approve")
