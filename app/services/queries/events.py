"""The log as operators see it: filtered, with its large data loaded, and without its secrets."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple, NotRequired

from msgspec.structs import replace
from pydantic import Field, field_validator
from typing_extensions import TypedDict

from app.platform.errors import BadInput, Forbidden, Gone
from app.platform.fields import TimeText, doc, matching, shown
from app.services.access import key_in_use
from app.services.event_types import known
from app.services.executions.journal import EXECUTION, execution_id_of, execution_stream, whole_data
from app.services.queries.executions import find_execution
from app.services.queries.filters import UNLESS_EMPTY, Search, Words
from engine.history.derived import without_resume_signatures
from engine.history.events import ExecutionCreated
from engine.history.references import SOURCES
from engine.model.errors import CorruptHistory
from engine.model.values import Json, pack_json
from scheduler.clock import format_instant
from scheduler.database import Database
from scheduler.errors import BadBlob, Unavailable
from scheduler.log import Log, tail
from scheduler.log.tail import EVERYTHING, Filter
from scheduler.writes import Event, kind_of

_PAGE_CHARACTERS = 8 * 2**20  # of data; the event that passes it is a page's last
_MOST_SHARED_BYTES = 512 * 2**20
_FOLLOW_LIMIT = 100
_POLL_SECONDS = 0.2
_MOST_TYPES = 50
_EXECUTION_ID = re.compile(r"0|[1-9][0-9]{0,18}")
_TYPE = re.compile(r"[a-z_.]{1,64}\*?")


class _TooLarge(Exception):
    pass


class LoggedEvent(TypedDict):
    id: Annotated[str, doc("A unique number in a string. A slow commit's events come late, so ids can go backwards.")]
    type: Annotated[str, doc("What happened, such as node.failed.")]
    version: Annotated[int, doc("The version of that type's format.")]
    at: Annotated[TimeText, doc("When it was written.")]
    stream: Annotated[str, doc("What it belongs to, such as one execution or one schedule.")]
    seq: Annotated[int, doc("Its position in that stream.")]
    executionId: Annotated[str | None, doc("The execution that it belongs to.")]
    workflowId: Annotated[str | None, doc("The workflow that it concerns.")]
    scheduleId: Annotated[str | None, doc("The schedule that it concerns.")]
    instance: Annotated[str | None, doc("The instance that wrote it.")]
    epoch: Annotated[int | None, doc("The number of the claim under which it was written.")]
    facts: Annotated[dict[str, Json], doc("Its small fields, which depend on its type.")]
    data: NotRequired[Annotated[Json, doc("Its payload, without secrets. A viewer does not get it.")]]
    dataError: NotRequired[Annotated[str, doc("Why the payload could not be loaded.")]]


class Page(NamedTuple):
    """Empty only when the reader has caught up."""

    events: list[LoggedEvent]
    cursors: list[str]  # just after each event
    next_cursor: str


class EventSearch(Search):
    execution_id: Annotated[
        Annotated[str, matching(_EXECUTION_ID, "an execution's id")] | None,
        UNLESS_EMPTY,
        doc("Only those of this execution."),
    ] = None
    type: Annotated[Words, doc("Any event types, with commas. One such as run.* stands for a family.")] = Field(
        default=[]
    )

    async def filter(self, database: Database) -> Filter:
        stream = self.execution_id and execution_stream(self.execution_id)
        workflow_id, schedule_id = await self._workflow(database), await self.find_schedule_id(database)
        return Filter(stream, workflow_id, schedule_id, self.type, self.since, self.until)

    async def _workflow(self, database: Database) -> str | None:
        """A cursor follows one workflow or all, so a key that is limited to several has to choose."""
        key, asked = key_in_use.get(), self.workflow_id
        if key.workflows and not asked and self.execution_id:
            asked = (await find_execution(database, int(self.execution_id)))["workflow_id"]
        workflow_id, *others = key.narrow(asked)
        if others:
            raise Forbidden(f'workflowId: the key "{key.name}" is limited to some workflows, so name one of them')
        return workflow_id

    @field_validator("type")
    @classmethod
    def _types_exist(cls, names: list[str]) -> list[str]:
        if len(names) > _MOST_TYPES:
            raise ValueError(f"takes at most {_MOST_TYPES} types")
        if wrong := [name for name in names if not _TYPE.fullmatch(name)]:
            raise ValueError(f"must be a type such as node.failed or run.*, not {shown(wrong[0])}")
        return list(map(known, names))


async def starting_point(database: Database, last: int, only: Filter = EVERYTHING) -> str:
    """The cursor before the `last` newest events that pass the filter; with 0, the cursor of now."""
    return await tail.before_last(database, last, only)


async def read_events(
    log: Log, only: Filter = EVERYTHING, cursor: str | None = None, limit: int = 100, *, include_data: bool = True
) -> Page:
    """Oldest first, from the beginning if there is no cursor. Raises `BadInput` or `Gone` for the cursor."""
    with _refusing_bad_cursors():
        found = await tail.read_after(log.database, cursor, limit, only)
    events: list[LoggedEvent] = []
    room = _PAGE_CHARACTERS
    for event in found.events:
        events.append(described(event))
        if include_data:
            try:
                (event,) = await log.blobs.load([event])
                event = await _resolved(log, event)
                events[-1]["data"] = _data_of(event)
            except (BadBlob, CorruptHistory, _TooLarge) as error:  # one lost blob must not stop every reader for good
                events[-1] |= {"data": None, "dataError": str(error)}
            if (room := room - len(event.data)) < 0:
                break
    cursors = [position.cursor for position in found.positions[: len(events)]]
    return Page(events, cursors, cursors[-1] if room < 0 else found.end.cursor)


async def follow_events(log: Log, only: Filter, cursor: str, *, include_data: bool = True) -> AsyncIterator[Page]:
    """Pages without end, empty ones too: while nothing happens, and during an outage.

    A page is read only once the one before it has been taken, and no connection is held in between.
    """
    while True:
        try:
            page = await read_events(log, only, cursor, _FOLLOW_LIMIT, include_data=include_data)
        except Unavailable:
            page = Page([], [], cursor)
        yield page
        cursor = page.next_cursor
        if len(page.events) < _FOLLOW_LIMIT:
            await asyncio.sleep(_POLL_SECONDS)


def described(event: Event) -> LoggedEvent:
    """The event as the API shows it, without its data."""
    return {
        "id": str(event.id),
        "type": event.type,
        "version": event.version,
        "at": format_instant(event.at),
        "stream": event.stream,
        "seq": event.seq,
        "executionId": execution_id_of(event.stream) if kind_of(event.stream) == EXECUTION else None,
        "workflowId": event.subject,
        "scheduleId": event.schedule_id,
        "instance": event.instance,
        "epoch": event.epoch,
        "facts": {name: value for name, value in event.facts.items() if name not in ("blobs", SOURCES)},
    }


async def _resolved(log: Log, event: Event) -> Event:
    if SOURCES not in event.facts or "erased" in event.facts:
        return event
    if event.facts["shared"] > _MOST_SHARED_BYTES:
        raise _TooLarge(f"with its shared values written out it is longer than {_MOST_SHARED_BYTES:,} bytes")
    return replace(event, data=pack_json(await whole_data(log, event)).decode())


def _data_of(event: Event) -> Json:
    data = json.loads(without_resume_signatures(event.data))
    if event.type == ExecutionCreated.TYPE:
        data.pop("secret", None)
    return data


@contextmanager
def _refusing_bad_cursors() -> Iterator[None]:
    try:
        yield
    except tail.InvalidCursor:
        raise BadInput("cursor: not one that the log gave out") from None
    except tail.ExpiredCursor:
        raise Gone("cursor: the database has been restored since it was given out; start again without one") from None
