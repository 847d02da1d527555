"""The log as it is written. It never carries run data."""

import asyncio
import functools

from litestar import get
from litestar.di import NamedDependency
from litestar.response import Stream

from app.services.queries.events import EventSearch, starting_point
from app.web.console.context import Context, Page, PageContext
from app.web.console.links import link
from app.web.console.logins import Logins
from app.web.event_stream import event_stream
from scheduler.database import Database
from scheduler.log import Log
from scheduler.log.tail import Filter

_FILTERS = ("type", "workflowId", "executionId", "scheduleId")
_BEGINS_WITH = 100


@get("/log")
async def index(context: Context, database: NamedDependency[Database]) -> Page:
    cursor = await starting_point(database, _BEGINS_WITH, await _filter(context, database))
    return context.render(
        "log.html", source=link("/events/stream", cursor=cursor, **{n: context.all(n) for n in _FILTERS})
    )


@get("/events/stream")
async def stream(
    context: Context,
    database: NamedDependency[Database],
    log: NamedDependency[Log],
    stopping: NamedDependency[asyncio.Event],
    logins: NamedDependency[Logins],
) -> Stream:
    cursor = context.request.headers.get("last-event-id") or context.text("cursor") or None
    login = functools.partial(logins.find, context.login.token)
    return await event_stream(log, stopping, login, await _filter(context, database), cursor, include_data=False)


async def _filter(context: PageContext, database: Database) -> Filter:
    given = {name: context.text(name) for name in _FILTERS} | {"type": context.all("type")}
    return await EventSearch.read(given).filter(database)


ROUTES = [index, stream]
