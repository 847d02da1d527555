"""/api/v1/events: the log in pages, and as server-sent events."""

import asyncio
import functools
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, TypeAlias

from litestar import Controller, get
from litestar.di import NamedDependency, Provide
from litestar.params import FromQuery, HeaderParameter, QueryParameter, SkipValidation
from litestar.response import Stream

from app.platform.errors import BadInput, Gone
from app.server.instance import Instance
from app.services.queries.events import Page, event_filter, follow_events, read_events, starting_point
from app.web.api.auth import key_in_use
from app.web.api.parameters import refuse_unapplied_parameters
from app.web.api.wire import Answer, IncludeData, Limit, ThisInstance, answer
from engine.model.values import dump_json
from scheduler.errors import Unavailable
from scheduler.log import Log
from scheduler.log.tail import Filter

Only: TypeAlias = NamedDependency[SkipValidation[Filter]]
Last: TypeAlias = Annotated[int | None, QueryParameter(ge=0, le=1000)]
Admission: TypeAlias = Callable[[], Awaitable[object]]  # gives the reader's key or login, or None once that has ended

_KEEP_ALIVE_SECONDS = 10
_UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


async def _filter(
    instance: ThisInstance,
    execution_id: Annotated[str | None, QueryParameter(name="executionId")] = None,
    workflow_id: Annotated[str | None, QueryParameter(name="workflowId")] = None,
    schedule_id: Annotated[str | None, QueryParameter(name="scheduleId")] = None,
    types: Annotated[list[str] | None, QueryParameter(name="type")] = None,
    since: FromQuery[str | None] = None,
    until: FromQuery[str | None] = None,
) -> Filter:
    return await event_filter(
        instance.database,
        execution_id=execution_id,
        workflow_id=workflow_id,
        schedule_id=schedule_id,
        types=types or (),
        since=since,
        until=until,
    )


class Events(Controller):
    path = "/events"
    dependencies = {"only": Provide(_filter)}  # noqa: RUF012 (Litestar's own attribute)

    @get(guards=[refuse_unapplied_parameters])
    async def index(
        self,
        instance: ThisInstance,
        only: Only,
        cursor: FromQuery[str | None] = None,
        last: Last = None,
        limit: Limit = 100,
        include_data: IncludeData = True,
    ) -> Answer:
        start = await _start(instance, only, cursor, last)
        include_data = include_data and not key_in_use.get().read_only
        page = await read_events(instance.log, only, start, limit, include_data=include_data)
        return answer({"data": page.events, "nextCursor": page.next_cursor})

    @get("/stream", media_type="text/event-stream")
    async def stream(
        self,
        instance: ThisInstance,
        only: Only,
        cursor: FromQuery[str | None] = None,
        last: Last = None,
        include_data: IncludeData = True,
        last_event_id: Annotated[str | None, HeaderParameter(name="Last-Event-ID")] = None,
    ) -> Stream:
        """A client that reconnects repeats its first URL, so the header counts for more than that."""
        start = last_event_id or await _start(instance, only, cursor, last)
        key = key_in_use.get()
        admission = functools.partial(instance.keys.named, key.name)
        return await event_stream(
            instance.log, instance.stopping, admission, only, start, include_data=include_data and not key.read_only
        )


async def event_stream(
    log: Log, stopping: asyncio.Event, admission: Admission, only: Filter, cursor: str | None, *, include_data: bool
) -> Stream:
    """Reads once before it answers, so that a bad cursor gets its status. It ends with the reader's admission."""
    first = await read_events(log, only, cursor, 1, include_data=include_data)
    return Stream(
        _messages(log, stopping, admission, only, first, include_data),
        media_type="text/event-stream",
        headers=_UNBUFFERED,
    )


async def _start(instance: Instance, only: Filter, cursor: str | None, last: int | None) -> str | None:
    if last is None:
        return cursor or None
    if cursor:
        raise BadInput("last: says where to start, and so does cursor; give one of them")
    return await starting_point(instance.database, last, only)


async def _messages(
    log: Log, stopping: asyncio.Event, admission: Admission, only: Filter, first: Page, include_data: bool
) -> AsyncIterator[str]:
    yield _written(first)
    written_at = time.monotonic()
    try:
        async for page in follow_events(log, only, first.next_cursor, include_data=include_data):
            is_due = page.events or time.monotonic() - written_at >= _KEEP_ALIVE_SECONDS
            if stopping.is_set() or (is_due and not await admission()):
                return
            if is_due:
                yield _written(page)
                written_at = time.monotonic()
    except (Gone, Unavailable):
        return  # the client reconnects, and is told with a status


def _written(page: Page) -> str:
    """A message with an id and no data keeps the connection alive, and moves the client's cursor without an event."""
    messages = (
        f"id: {cursor}\ndata: {dump_json(event)}\n\n" for cursor, event in zip(page.cursors, page.events, strict=True)
    )
    return "".join(messages) or f"id: {page.next_cursor}\n\n"
