"""The log as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from litestar.response import Stream

from app.platform.errors import Gone
from app.services.queries.events import Page, follow_events, read_events
from engine.model.values import dump_json
from scheduler.errors import Unavailable
from scheduler.log import Log
from scheduler.log.tail import Filter

_KEEP_ALIVE_SECONDS = 10
_UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


async def event_stream(
    log: Log,
    stopping: asyncio.Event,
    find_reader: Callable[[], Awaitable[object]],
    only: Filter,
    cursor: str | None,
    *,
    include_data: bool,
    amended: Callable[[Page], Awaitable[Page]] | None = None,
) -> Stream:
    """`find_reader` gives the reader's key or login. The stream ends once it gives None."""
    first = await read_events(log, only, cursor, 1, include_data=include_data)  # so that a bad cursor gets its status

    async def text_of(page: Page) -> str:
        return _written(await amended(page) if amended and page.events else page)

    beginning = await text_of(first)

    async def messages() -> AsyncIterator[str]:
        yield beginning
        written_at = time.monotonic()
        try:
            async for page in follow_events(log, only, first.next_cursor, include_data=include_data):
                is_due = page.events or time.monotonic() - written_at >= _KEEP_ALIVE_SECONDS
                if stopping.is_set() or (is_due and not await find_reader()):
                    return
                if is_due:
                    yield await text_of(page)
                    written_at = time.monotonic()
        except (Gone, Unavailable):
            return  # the client reconnects, and is told with a status

    return Stream(messages(), media_type="text/event-stream", headers=_UNBUFFERED)


def _written(page: Page) -> str:
    """A message with an id and no data keeps the connection alive, and moves the client's cursor without an event."""
    messages = (
        f"id: {cursor}\ndata: {dump_json(event)}\n\n" for cursor, event in zip(page.cursors, page.events, strict=True)
    )
    return "".join(messages) or f"id: {page.next_cursor}\n\n"
