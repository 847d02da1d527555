"""How the cluster is doing, and what is stuck."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from app.services.executions.journal import EXECUTION, execution_id_of
from app.services.messages.streams import MESSAGE
from app.services.presence import BEAT
from app.services.queries.jobs import failing_jobs
from app.services.queries.names import workflow_names
from app.services.trigger_tasks import TRIGGER
from engine.model.values import Json
from scheduler.clock import database_time, format_instant
from scheduler.database import Database, Row
from scheduler.database.watchdog import old_snapshot
from scheduler.schedules.runs import RUN

TASK_KINDS = (EXECUTION, RUN, TRIGGER, MESSAGE)
COUNTED = 10_000  # the most tasks counted for each reason, so that a huge backlog is still reported quickly

_SILENT_AFTER = 4 * BEAT
_OVERDUE_AFTER = timedelta(seconds=30)
_SNAPSHOT_OLD_AFTER = timedelta(minutes=15)
_FAILURES_WITHIN = timedelta(hours=24)
_MOST_LISTED = 20

# The reasons why a task is not making progress, worst first, and whether each is a problem.
STUCK = {
    "dead": ("dead letter: it crashed again and again", True),
    "suspect": ("crashed repeatedly, and will run alone", True),
    "abandoned": ("its instance has gone silent, and none has taken over", True),
    "overdue": ("due, but no worker has taken it", True),
    "unserved": ("no worker that has its function or package is connected", True),
    "crowded": ("the workers that have its function are busy", False),
    "paused": ("its workflow is paused", False),
    "limited": ("waits its turn under a limit", False),
    "awaiting": ("waits for a call, a message or a sub-workflow", False),
}


async def instances(database: Database) -> list[dict[str, Json]]:
    """Lists instances. One that stopped cleanly is left out. One that died stays for some hours, with `live` false."""
    return [
        {
            **{name: row[name] for name in ("name", "role", "version", "live", "tasks")},
            "startedAt": format_instant(row["started_at"]),
            "seenAt": format_instant(row["seen_at"]),
        }
        for row in await database.fetch("instances.list", _SILENT_AFTER, TASK_KINDS)
    ]


def has_worker(known: list[dict[str, Json]]) -> bool:
    return any(each["live"] and each["role"] != "webhook" for each in known)


async def budgets(database: Database) -> list[dict[str, Json]]:
    """Those of every live instance, as of its last heartbeat. The exhausted ones come first."""
    found = [
        {"instance": row["name"], **report}
        for row in await database.fetch("instances.budgets", _SILENT_AFTER)
        for report in json.loads(row["budgets"])
    ]
    holders = [holder for each in found for holder in each["holders"]]
    names = await workflow_names(database, (holder["workflowId"] for holder in holders))
    for holder in holders:
        holder["workflowName"] = names.get(holder["workflowId"])
    return sorted(found, key=lambda each: not each["exhausted"])


async def credentials_in_trouble(database: Database) -> list[dict[str, Json]]:
    return [
        {"id": row["id"], "name": row["name"], "message": f'The credential "{row["name"]}" {row["problem"]}.'}
        for row in await database.fetch("credentials.in_trouble", _MOST_LISTED)
    ]


async def status(database: Database) -> dict[str, Json]:
    """`healthy` is false if anything cannot go on without a person. Dead letters count as stuck, and not as failed."""
    known = await instances(database)
    async with database.session() as session:
        now = await database_time(session)
        backlog = await session.fetch("overview.backlog", TASK_KINDS, _OVERDUE_AFTER, COUNTED)
        troubled = await session.fetch("overview.schedules_in_trouble", _MOST_LISTED)
        unplanned_since = await session.fetchval("overview.planning_overdue_since", _OVERDUE_AFTER)
        failures = await session.fetchval("overview.failures", [now - _FAILURES_WITHIN], [now], ["error"], COUNTED)
    refused = await credentials_in_trouble(database)
    problems = [f'The schedule "{row["name"]}" cannot run: {row["problem"]}' for row in troubled]
    failing = (await failing_jobs(database))[:_MOST_LISTED]
    problems += map(str, failing)
    problems += [each["message"] for each in refused]
    problems += await _request_problems(database)
    if holder := await old_snapshot(database, _SNAPSHOT_OLD_AFTER):
        who = f"process {holder['pid']} of the role {holder['role']} ({holder['application'] or 'no name'})"
        problems.append(f"An old transaction holds back vacuum, which slows claims: {who}.")
    if unplanned_since:
        problems.insert(0, "Schedules are due that no worker has planned.")
    if not has_worker(known):
        problems.insert(0, "No worker is running, so nothing starts.")
    counts: Counter[str] = Counter()
    for row in backlog:
        if row["kind"] == EXECUTION:
            counts[row["standing"]] += row["count"]
    stuck = list(_stuck(backlog))
    return {
        "at": format_instant(now),
        "healthy": not problems and not any(each["isProblem"] for each in stuck),
        "problems": problems,
        "credentials": refused,
        "failingJobs": [{"scheduleId": job.id, "name": job.name, "lastRuns": job.outcomes} for job in failing],
        "instances": known,
        "executions": dict(counts),
        "failedInLastDay": failures,
        "countsAreCut": failures == COUNTED or any(row["is_more"] for row in backlog if row["kind"] == EXECUTION),
        "stuck": stuck,
        "budgets": await budgets(database),
    }


async def _request_problems(database: Database) -> list[str]:
    """Of `onceward.start` and `onceward.send`."""
    problems = []
    for workflow_id, cause, count in await database.fetch("requests.refused", _FAILURES_WITHIN, COUNTED, _MOST_LISTED):
        what = f"start {workflow_id}" if workflow_id else "send a message"
        problems.append(f"{count:,} of the requests from SQL to {what} failed, and are in onceward.requests: {cause}")
    return problems


def _stuck(backlog: list[Row]) -> Iterator[dict[str, Json]]:
    for standing, (reason, is_problem) in STUCK.items():
        for row in backlog:
            if row["standing"] == standing and (is_problem or row["kind"] == EXECUTION):
                since = row["first_due_at"] if standing in ("overdue", "abandoned") else row["example_moved_at"]
                yield {
                    **{name: row[name] for name in ("kind", "standing", "count")},
                    "isMore": row["is_more"],
                    "reason": reason,
                    "isProblem": is_problem,
                    "workflowId": row["subject"],
                    "workflowName": row["workflow_name"],
                    "example": execution_id_of(row["example"]),
                    "since": format_instant(since),
                }
