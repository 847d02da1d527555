"""The log as it is written. It never carries run data."""

import asyncio
import functools
from typing import cast

from litestar import get
from litestar.di import NamedDependency
from litestar.response import Stream

from app.services.queries import events
from app.services.queries.events import EventSearch, starting_point
from app.services.queries.names import schedule_names, workflow_names
from app.web.console.context import Context, Page, PageContext, see_other
from app.web.console.links import link
from app.web.console.logins import Logins
from app.web.console.views.lookups import workflow_choices
from app.web.event_stream import event_stream
from scheduler.database import Database
from scheduler.log import Log
from scheduler.log.tail import Filter

_FILTERS = ("type", "workflowId", "executionId", "scheduleId")
_BEGINS_WITH = 100


@get("/log")
async def index(context: Context, database: NamedDependency[Database]) -> Page:
    workflows = await workflow_choices(database) | await workflow_names(database, [context.storable_text("workflowId")])
    if (limit := context.login.key.workflows) and not (context.text("workflowId") or context.text("executionId")):
        return see_other(context.here(workflowId=limit[0]))
    cursor = await starting_point(database, _BEGINS_WITH, await _filter(context, database))
    return context.render(
        "log.html",
        workflows=workflows,
        source=link("/events/stream", cursor=cursor, **{n: context.all(n) for n in _FILTERS}),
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
    only, amended = await _filter(context, database), functools.partial(_with_names, database)
    return await event_stream(log, stopping, login, only, cursor, include_data=False, amended=amended)


async def _with_names(database: Database, page: events.Page) -> events.Page:
    names = await workflow_names(database, (event["workflowId"] for event in page.events))
    names |= await schedule_names(database, (event["scheduleId"] for event in page.events))
    named = [
        {**event, **{f"{kind}Name": names.get(str(event.get(f"{kind}Id"))) for kind in ("workflow", "schedule")}}
        for event in page.events
    ]
    return page._replace(events=cast(list[events.LoggedEvent], named))


async def _filter(context: PageContext, database: Database) -> Filter:
    given = {name: context.text(name) for name in _FILTERS} | {"type": context.all("type")}
    return await EventSearch.read(given).filter(database)


ROUTES = [index, stream]
