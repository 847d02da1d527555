"""/api/v1/events: the log in pages, and as server-sent events."""

import asyncio
import functools
from typing import Annotated, TypeAlias

from litestar import Controller, get
from litestar.di import NamedDependency
from litestar.params import HeaderParameter
from litestar.response import Stream
from typing_extensions import TypedDict

from app.platform.errors import BadInput
from app.platform.fields import Between, doc
from app.services.access import Permission, key_in_use
from app.services.keys.store import Keys
from app.services.queries.events import EventSearch, LoggedEvent, read_events, starting_point
from app.web.api.codec import Query
from app.web.api.paging import Limit
from app.web.event_stream import event_stream
from scheduler.log import Log
from scheduler.log.tail import Filter

_LastEventId: TypeAlias = Annotated[
    str | None, HeaderParameter(name="Last-Event-ID", description="Goes on after it, whatever cursor and last say.")
]


class StreamQuery(EventSearch, extra="ignore"):
    cursor: Annotated[str, doc("Where to go on. With neither this nor last, from the oldest event.")] = ""
    last: Annotated[int | None, Between(0, 1000), doc("Starts before this many of the newest that match.")] = None
    include_data: Annotated[bool, doc("Whether events have their data. For a viewer they never do.")] = True

    @property
    def with_data(self) -> bool:
        return self.include_data and key_in_use.get().may(Permission.READ_DATA)

    async def start(self, log: Log, only: Filter) -> str | None:
        if self.last is None:
            return self.cursor or None
        if self.cursor:
            raise BadInput("last: says where to start, and so does cursor; give one of them")
        return await starting_point(log.database, self.last, only)


class EventQuery(StreamQuery, extra="forbid"):
    limit: Limit = 100


class EventPage(TypedDict):
    data: Annotated[list[LoggedEvent], doc("The events. It is empty only when the reader has caught up.")]
    nextCursor: Annotated[str, doc("Where to go on, now or later.")]


class Events(Controller):
    path = "/events"

    @get(also_answers=[410])
    async def index(self, log: NamedDependency[Log], params: Query[EventQuery]) -> EventPage:
        """Read the log, oldest first."""
        only = await params.filter(log.database)
        page = await read_events(log, only, await params.start(log, only), params.limit, include_data=params.with_data)
        return {"data": page.events, "nextCursor": page.next_cursor}

    @get("/stream", media_type="text/event-stream", also_answers=[410])
    async def stream(
        self,
        log: NamedDependency[Log],
        keys: NamedDependency[Keys],
        stopping: NamedDependency[asyncio.Event],
        params: Query[StreamQuery],
        last_event_id: _LastEventId = None,
    ) -> Stream:
        """Follow the log as server-sent events."""
        only = await params.filter(log.database)
        start = last_event_id or await params.start(log, only)  # a client that reconnects repeats its first URL
        find_key = functools.partial(keys.named, key_in_use.get().name)
        return await event_stream(log, stopping, find_key, only, start, include_data=params.with_data)
