"""The log as it is written. It never carries run data."""

import functools

from litestar import get
from litestar.response import Stream

from app.services.queries.events import event_filter, starting_point
from app.web.api.events import event_stream
from app.web.console.rendering import link
from app.web.console.sessions import find_session
from app.web.console.visit import Page, ThisVisit, Visit
from scheduler.log.tail import Filter

_FILTERS = ("type", "workflowId", "executionId", "scheduleId")
_BEGINS_WITH = 100


@get("/log")
async def index(visit: ThisVisit) -> Page:
    cursor = await starting_point(visit.instance.database, _BEGINS_WITH, await _filter(visit))
    return visit.page("log.html", source=link("/events/stream", cursor=cursor, **{n: visit.all(n) for n in _FILTERS}))


@get("/events/stream")
async def stream(visit: ThisVisit) -> Stream:
    cursor = visit.request.headers.get("last-event-id") or visit.text("cursor") or None
    login = functools.partial(find_session, visit.instance, visit.session.token)
    return await event_stream(
        visit.instance.log, visit.instance.stopping, login, await _filter(visit), cursor, include_data=False
    )


async def _filter(visit: Visit) -> Filter:
    return await event_filter(
        visit.instance.database,
        execution_id=visit.text("executionId"),
        workflow_id=visit.text("workflowId"),
        schedule_id=visit.text("scheduleId"),
        types=visit.all("type"),
    )


ROUTES = [index, stream]
