"""Finds executions, and shows them in n8n's shape, as they are or as they were."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, NamedTuple, NotRequired, Self, cast, get_args

from pydantic import AfterValidator, Field, model_validator
from typing_extensions import TypedDict

from app.platform.errors import BadInput, NotFound
from app.platform.fields import InvalidField, Text, TimeText, UuidText, doc, shown
from app.services.access import key_in_use
from app.services.executions.dedup import dedup_prefix
from app.services.executions.ids import LARGEST_ID
from app.services.executions.journal import execution_stream, is_erased, replay
from app.services.executions.labels import readable
from app.services.executions.run_data import result_data
from app.services.executions.summary import Status, Summary, summary_of
from app.services.queries.filters import Search, Texts, TimeFilter, Words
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

_STATUSES = (*get_args(Status), TIMED_OUT)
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
    only_open: bool = False  # errors and timeouts that nothing has run again


def _among(choices: Sequence[str]) -> AfterValidator:
    def validate(given: list[str]) -> list[str]:
        if wrong := [each for each in given if each not in choices]:
            raise ValueError(f"must be one of {', '.join(choices)}, not {shown(wrong[0])}")
        return list(dict.fromkeys(given))

    return AfterValidator(validate)


class ExecutionSearch(Search):
    status: Annotated[
        Words,
        _among(_STATUSES),
        doc(
            f"Any of {', '.join(_STATUSES)}, with commas. since and until go by an execution's creation, "
            f"but by its end if all the statuses are among {', '.join(STOPPED_SHORT)}."
        ),
    ] = Field(default=[])
    mode: Annotated[Words, _among(get_args(Mode)), doc(f"Any of {', '.join(get_args(Mode))}, with commas.")] = Field(
        default=[]
    )
    label: Annotated[Texts, doc("Labels that it must all have. Each is key=value, or a value under any key.")] = Field(
        default=[]
    )
    idempotency_key: Annotated[Text, doc("The key that its caller sent, or one that it sent on a call.")] = ""
    started_after: Annotated[TimeFilter, doc("Only those that started at or after this time.")] = None
    started_before: Annotated[TimeFilter, doc("Only those that started at or before this time.")] = None

    async def filter(self, database: Database) -> Filter:
        last_start = self.started_before
        return Filter(
            self.status or get_args(Status),
            self.mode or get_args(Mode),
            self.workflow_id,
            await self.find_schedule_id(database),
            self.since,
            self.until,
            [_label(text) for text in self.label],
            self.idempotency_key or None,
            self.started_after,
            last_start and to_millisecond(last_start) + timedelta(milliseconds=1),  # it is included, as lists show it
        )

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if len(self.label) > MOST_LABELS:
            raise InvalidField("label", f"an execution has at most {MOST_LABELS}")
        if self.started_after and self.started_before and self.started_after > self.started_before:
            raise InvalidField("startedAfter", "must not be later than startedBefore")
        return self


class RunData(TypedDict):
    resultData: Annotated[dict[str, Json], doc("runData, with each run of each node, and the error if there is one.")]


class ExecutionFacts(TypedDict):
    finished: Annotated[bool, doc("Whether it has succeeded.")]
    mode: Annotated[Mode, doc("What started it.")]
    retryOf: Annotated[str | None, doc("The execution that it is a retry or a fork of.")]
    retrySuccessId: Annotated[str | None, doc("The retry of it that succeeded.")]
    status: Annotated[Status, doc("Where it stands. A dead letter is crashed.")]
    createdAt: Annotated[TimeText, doc("When it was written to the log.")]
    startedAt: Annotated[TimeText | None, doc("When a worker first took it. Nodes may have begun up to 50 ms earlier.")]
    stoppedAt: Annotated[TimeText | None, doc("When it ended.")]
    waitTill: Annotated[TimeText | None, doc("When its present wait ends.")]
    erasedAt: Annotated[TimeText | None, doc("When its data was erased.")]
    workflowId: Annotated[str, doc("Its workflow.")]
    workflowVersionId: Annotated[UuidText, doc("The version that it runs.")]
    scheduleId: Annotated[str | None, doc("The schedule that started it.")]
    customData: Annotated[dict[str, str], doc("Its labels.")]


class Execution(ExecutionFacts):
    id: Annotated[str, doc("A unique number in a string. Ids do not give the order.")]
    traceId: NotRequired[Annotated[str, doc("Its trace, if it has one. Not in lists.")]]
    data: NotRequired[Annotated[RunData, doc("What its nodes gave. Only with includeData or asOf, or after a retry.")]]
    workflowData: NotRequired[Annotated[dict[str, Json], doc("The workflow as it ran. It comes with data.")]]


async def find_executions(
    database: Database, only: Filter, limit: int, before: tuple[datetime, int] | None = None
) -> list[Row]:
    """Newest first, of those that the key may see. `before` is the `place_of` the last row of the page before."""
    rows: list[Row] = []
    for workflow_id in key_in_use.get().narrow(only.workflow_id):
        narrowed = _for_sql(only._replace(workflow_id=workflow_id))
        rows += await database.fetch("search.executions", narrowed, *(before or _NEWEST), limit)
    return sorted(rows, key=place_of, reverse=True)[:limit]


def place_of(row: Row) -> tuple[datetime, int]:
    return row["created_at"], row["id"]


async def find_execution(database: Database, execution_id: int) -> Row:
    row = await database.fetchrow("search.execution", execution_id) if execution_id <= LARGEST_ID else None
    if row is None:
        raise NotFound(f"there is no execution {execution_id}")
    return row


def described(row: Row) -> Execution:
    labels = json.loads(row["labeled"])["labels"] if row["labeled"] else {}
    summary = Summary._make(row[name] for name in Summary._fields)
    return _described(summary, row["retry_of"], row["retry_success_id"], labels, row["erased_at"])


async def replayed(log: Log, catalog: Catalog, execution_id: int, as_of: int | None = None) -> Execution:
    """With each node's output: as it stood just after the event with the id `as_of`, or else as it stands."""
    history = await log.read(execution_stream(execution_id))
    if as_of is not None:
        history = [event for event in history if event.id <= as_of]
        if not history or history[-1].id != as_of:
            raise BadInput(f"asOf: {as_of} is not the id of an event of execution {execution_id}")
    summary = summary_of(history)
    result: Json = {"runData": {}}
    if as_of is None and is_erased(history):
        facts = described(await find_execution(log.database, execution_id))
    else:
        execution, success_id = await replay(catalog, history), None
        if as_of is None:
            success_id = await log.database.fetchval(
                "search.retry_success_id", summary.id, summary.mode, summary.status
            )
        facts = _described(summary, execution.created.retry_of, success_id, dict(execution.labels))
        result = result_data(execution)
    document = json.loads(await catalog.document(summary.version_id))
    return {**facts, "data": {"resultData": result}, "workflowData": {**document, "id": summary.workflow_id}}


def _described(
    summary: Summary,
    retry_of: str | None,
    retry_success_id: int | None,
    labels: Json,
    erased_at: datetime | None = None,
) -> Execution:
    return {
        "id": str(summary.id),
        "finished": summary.status == "success",
        "mode": cast(Mode, summary.mode),
        "retryOf": retry_of,
        "retrySuccessId": None if retry_success_id is None else str(retry_success_id),
        "status": summary.status,
        "createdAt": format_instant(summary.created_at),
        "startedAt": format_instant(summary.started_at) if summary.started_at else None,
        "stoppedAt": format_instant(summary.stopped_at) if summary.stopped_at else None,
        "waitTill": format_instant(summary.wait_till) if summary.wait_till else None,
        "erasedAt": format_instant(erased_at) if erased_at else None,
        "workflowId": summary.workflow_id,
        "workflowVersionId": str(summary.version_id),
        "scheduleId": summary.schedule_id,
        "customData": labels,
    }


def _for_sql(only: Filter) -> dict[str, object]:
    """As the type `onceward.execution_filter`. A field that is left out is null."""
    moment = "stopped" if set(only.statuses) <= set(STOPPED_SHORT) else "created"
    keys, values = zip(*only.labels, strict=True) if only.labels else (None, None)
    key = only.idempotency_key
    return {
        "statuses": list({"canceled" if status == TIMED_OUT else status for status in only.statuses}),
        "only_timeouts": "canceled" not in only.statuses,
        "only_open": only.only_open,
        "modes": only.modes,
        "workflow_id": only.workflow_id,
        "schedule_id": only.schedule_id,
        f"{moment}_since": only.since,
        f"{moment}_until": only.until,
        "started_since": only.started_since,
        "started_until": only.started_until,
        "label_keys": keys,
        "label_values": values,
        "sent_key": key and readable(key),
        "dedup_prefix": key and dedup_prefix(key),
    }


def _label(text: str) -> tuple[str | None, str]:
    """Parses a label filter, and truncates it as stored labels are."""
    key, value = readable(text).split("=", 1) if "=" in text else ("", readable(text))
    return key[:LONGEST_KEY] or None, value[:LONGEST_VALUE]
