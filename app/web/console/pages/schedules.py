"""Schedules, each as a strip of its past and coming runs."""

from typing import cast, get_args

from litestar import get
from litestar.di import NamedDependency

from app.platform.errors import BadInput
from app.services.queries import filters
from app.services.queries.names import workflow_names
from app.services.schedules import listing
from app.web.console.context import Context, Page
from app.web.console.views.strips import NEWEST, strips
from scheduler.database import Database

_PAGE = 25
_STRIP = 16
_RUNS = 50


@get("/schedules")
async def index(context: Context, database: NamedDependency[Database]) -> Page:
    statuses = get_args(listing.Status)
    if (status := context.text("status")) and status not in statuses:
        raise BadInput(f"status: must be one of {', '.join(statuses)}")
    rows = await listing.search(
        database,
        after=context.storable_text("after"),
        prefix=context.storable_text("prefix"),
        workflow_id=filters.workflow_id(context.text("workflowId")),
        status=cast(listing.Status, status) if status else None,
        limit=_PAGE + 1,
    )
    return context.render(
        "schedules.html",
        strips=await strips(database, rows[:_PAGE], context.zone, _STRIP),
        workflows=await workflow_names(database, (row["subject"] for row in rows)),
        statuses=[("", "All"), *((each, each.capitalize()) for each in statuses)],
        more=len(rows) > _PAGE and context.here(after=rows[_PAGE - 1]["name"]),
    )


@get("/schedules/{key:str}")
async def show(context: Context, database: NamedDependency[Database], key: str) -> Page:
    row = await listing.row_of(database, key)
    (strip,) = await strips(database, [row], context.zone, _RUNS, context.number("before", NEWEST))
    return context.render("schedule.html", strip=strip, workflows=await workflow_names(database, [strip.workflow_id]))


ROUTES = [index, show]
