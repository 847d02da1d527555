"""Finds executions, and shows them in n8n's shape, as they are or as they were."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, get_args

from app.platform.errors import BadInput, NotFound
from app.services.executions.dedup import dedup_prefix
from app.services.executions.journal import execution_stream, is_erased, replay
from app.services.executions.labels import readable
from app.services.executions.run_data import result_data
from app.services.executions.summary import Status, Summary, summary_of
from app.services.queries import filters
from app.services.workflows.catalog import Catalog
from engine.history.events import Mode
from engine.model.labels import LONGEST_KEY, LONGEST_VALUE, MOST_LABELS
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Database, Row
from scheduler.log import Log
from scheduler.schedules.timetable import to_millisecond

TIMED_OUT = "timedOut"  # a filter's name for those of the status `canceled` that their timeout ended
STOPPED_SHORT = ("error", "crashed", "canceled", TIMED_OUT)

_NEWEST = (datetime.max.replace(tzinfo=UTC), 0)


class Filter(NamedTuple):
    """An execution passes if it meets every condition that is given."""

    statuses: Sequence[str] = get_args(Status)
    modes: Sequence[str] = get_args(Mode)
    workflow_id: str | None = None
    schedule_id: str | None = None
    since: datetime | None = None  # of its creation, or of its end if all the statuses are among STOPPED_SHORT
    until: datetime | None = None
    labels: Sequence[tuple[str | None, str]] = ()  # a key of None matches the value under any key
    idempotency_key: str | None = None  # that its caller sent, or that it sent on a call
    started_since: datetime | None = None
    started_until: datetime | None = None


async def execution_filter(
    database: Database,
    *,
    statuses: Sequence[str] = (),
    modes: Sequence[str] = (),
    workflow_id: str | None = None,
    schedule_id: str | None = None,
    since: str | None = None,
    until: str | None = None,
    labels: Sequence[str] = (),
    idempotency_key: str | None = None,
    started_after: str | None = None,
    started_before: str | None = None,
) -> Filter:
    """From text as it was typed. A label is `key=value`, or a value alone."""
    if len(labels) > MOST_LABELS:
        raise BadInput(f"label: an execution has at most {MOST_LABELS}")
    first_start, last_start = filters.period(started_after, started_before, ("startedAfter", "startedBefore"))
    return Filter(
        _choices("status", statuses, (*get_args(Status), TIMED_OUT)) or get_args(Status),
        _choices("mode", modes, get_args(Mode)) or get_args(Mode),
        filters.workflow_id(workflow_id),
        await filters.schedule_id(database, schedule_id),
        *filters.period(since, until),
        [_label(text) for text in labels if text],
        (idempotency_key or "").strip() or None,
        first_start,
        last_start and to_millisecond(last_start) + timedelta(milliseconds=1),  # it is included, as lists show it
    )


async def find_executions(
    database: Database, only: Filter, limit: int, before: tuple[datetime, int] | None = None
) -> list[Row]:
    """Newest first. `before` is the `created_at` and `id` of the last row of the page before."""
    return await database.fetch("search.executions", _for_sql(only), *(before or _NEWEST), limit)


async def find_execution(database: Database, execution_id: int) -> Row:
    row = await database.fetchrow("search.execution", execution_id)
    if row is None:
        raise NotFound(f"there is no execution {execution_id}")
    return row


def described(row: Row) -> dict[str, Json]:
    labels = json.loads(row["labeled"])["labels"] if row["labeled"] else {}
    summary = Summary._make(row[name] for name in Summary._fields)
    return _described(summary, row["retry_of"], row["retry_success_id"], labels, row["erased_at"])


async def replayed(log: Log, catalog: Catalog, execution_id: int, as_of: int | None = None) -> dict[str, Json]:
    """With each node's output: as it stood just after the event with the id `as_of`, or else as it stands."""
    history = await log.read(execution_stream(execution_id))
    if as_of is not None:
        history = [event for event in history if event.id <= as_of]
        if not history or history[-1].id != as_of:
            raise BadInput(f"asOf: {as_of} is not the id of an event of execution {execution_id}")
    summary = summary_of(history)
    result: Json = {"runData": {}}
    if as_of is None and is_erased(history):
        shown = described(await find_execution(log.database, execution_id))
    else:
        execution, success_id = await replay(catalog, history), None
        if as_of is None:
            success_id = await log.database.fetchval(
                "search.retry_success_id", summary.id, summary.mode, summary.status
            )
        shown = _described(summary, execution.created.retry_of, success_id, dict(execution.labels))
        result = result_data(execution)
    document = json.loads(await catalog.document(summary.version_id))
    return shown | {"data": {"resultData": result}, "workflowData": {**document, "id": summary.workflow_id}}


def _described(
    summary: Summary,
    retry_of: str | None,
    retry_success_id: int | None,
    labels: Json,
    erased_at: datetime | None = None,
) -> dict[str, Json]:
    times = {
        "createdAt": summary.created_at,
        "startedAt": summary.started_at,
        "stoppedAt": summary.stopped_at,
        "waitTill": summary.wait_till,
        "erasedAt": erased_at,
    }
    return {
        "id": str(summary.id),
        "finished": summary.status == "success",
        "mode": summary.mode,
        "retryOf": retry_of,
        "retrySuccessId": retry_success_id and str(retry_success_id),
        "status": summary.status,
        **{name: moment and format_instant(moment) for name, moment in times.items()},
        "workflowId": summary.workflow_id,
        "workflowVersionId": str(summary.version_id),
        "scheduleId": summary.schedule_id,
        "customData": labels,
    }


def _for_sql(only: Filter) -> tuple[object, ...]:
    """As the type `onceward.execution_filter`."""
    statuses = list({"canceled" if status == TIMED_OUT else status for status in only.statuses})
    period, any_time = (only.since, only.until), (None, None)
    created, stopped = (any_time, period) if set(only.statuses) <= set(STOPPED_SHORT) else (period, any_time)
    keys, values = zip(*only.labels, strict=True) if only.labels else (None, None)
    key = only.idempotency_key
    return (
        *(statuses, "canceled" not in only.statuses, only.modes, only.workflow_id, only.schedule_id),
        *(*created, only.started_since, only.started_until, *stopped),
        *(keys, values, key and readable(key), key and dedup_prefix(key)),
    )


def _choices(name: str, given: Sequence[str], choices: Sequence[str]) -> Sequence[str]:
    pattern, expected = re.compile("|".join(choices)), f"one of {', '.join(choices)}"
    return list({filters.matching(name, each, pattern, expected) for each in filters.listed(given)})


def _label(text: str) -> tuple[str | None, str]:
    """Parses a label filter, and truncates it as stored labels are."""
    key, value = readable(text).split("=", 1) if "=" in text else ("", readable(text))
    return key[:LONGEST_KEY] or None, value[:LONGEST_VALUE]
