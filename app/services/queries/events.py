"""The log as operators see it: filtered, with its large data loaded, and without its secrets."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from app.platform.errors import BadInput, Gone
from app.services.event_types import known
from app.services.executions.journal import EXECUTION, execution_id_of, execution_stream
from app.services.queries import filters
from engine.history.derived import without_resume_signatures
from engine.history.events import ExecutionCreated
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Database
from scheduler.errors import BadBlob, Unavailable
from scheduler.log import Log, tail
from scheduler.log.tail import EVERYTHING, Filter
from scheduler.writes import Event, kind_of

_PAGE_CHARACTERS = 8 * 2**20  # of data; the event that passes it is a page's last
_FOLLOW_LIMIT = 100
_POLL_SECONDS = 0.2
_MOST_TYPES = 50
_EXECUTION_ID = re.compile(r"0|[1-9][0-9]{0,18}")
_TYPE = re.compile(r"[a-z_.]{1,64}\*?")


class Page(NamedTuple):
    """Empty only when the reader has caught up."""

    events: list[dict[str, Json]]
    cursors: list[str]  # just after each event
    next_cursor: str


async def event_filter(
    database: Database,
    *,
    execution_id: str | None = None,
    workflow_id: str | None = None,
    schedule_id: str | None = None,
    types: Sequence[str] = (),
    since: str | None = None,
    until: str | None = None,
) -> Filter:
    """From text as it was typed. Each of `types` may list several, and one that ends in `*` stands for a family."""
    names = filters.listed(types)
    if len(names) > _MOST_TYPES:
        raise BadInput(f"type: takes at most {_MOST_TYPES} types")
    return Filter(
        execution_stream(filters.matching("executionId", execution_id, _EXECUTION_ID, "an execution's id"))
        if execution_id
        else None,
        filters.workflow_id(workflow_id),
        await filters.schedule_id(database, schedule_id),
        [known(filters.matching("type", name, _TYPE, "a type such as node.failed or run.*")) for name in names],
        *filters.period(since, until),
    )


async def starting_point(database: Database, last: int, only: Filter = EVERYTHING) -> str:
    """The cursor before the `last` newest events that pass the filter; with 0, the cursor of now."""
    return await tail.before_last(database, last, only)


async def read_events(
    log: Log, only: Filter = EVERYTHING, cursor: str | None = None, limit: int = 100, *, include_data: bool = True
) -> Page:
    """Oldest first, from the beginning if there is no cursor. Raises `BadInput` or `Gone` for the cursor."""
    with _refusing_bad_cursors():
        found = await tail.read_after(log.database, cursor, limit, only)
    events: list[dict[str, Json]] = []
    room = _PAGE_CHARACTERS
    for event in found.events:
        events.append(described(event))
        if include_data:
            try:
                (event,) = await log.blobs.load([event])
                events[-1]["data"] = _data_of(event)
            except BadBlob as error:  # one lost blob must not stop every reader for good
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


def described(event: Event) -> dict[str, Json]:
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
        "facts": {name: value for name, value in event.facts.items() if name != "blobs"},
    }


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
