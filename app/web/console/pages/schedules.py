"""Schedules, each as a strip of its past and coming runs."""

from typing import cast, get_args

from litestar import get

from app.platform.errors import BadInput
from app.services.queries import filters
from app.services.queries.names import workflow_names
from app.services.schedules import listing
from app.web.console.views.strips import NEWEST, strips
from app.web.console.visit import Page, ThisVisit

_PAGE = 25
_STRIP = 16
_RUNS = 50


@get("/schedules")
async def index(visit: ThisVisit) -> Page:
    database, statuses = visit.instance.database, get_args(listing.Status)
    if (status := visit.text("status")) and status not in statuses:
        raise BadInput(f"status: must be one of {', '.join(statuses)}")
    rows = await listing.search(
        database,
        after=visit.storable_text("after"),
        prefix=visit.storable_text("prefix"),
        workflow_id=filters.workflow_id(visit.text("workflowId")),
        status=cast(listing.Status, status) if status else None,
        limit=_PAGE + 1,
    )
    return visit.page(
        "schedules.html",
        strips=await strips(database, rows[:_PAGE], visit.zone, _STRIP),
        workflows=await workflow_names(database, (row["subject"] for row in rows)),
        statuses=[("", "All"), *((each, each.capitalize()) for each in statuses)],
        more=len(rows) > _PAGE and visit.here(after=rows[_PAGE - 1]["name"]),
    )


@get("/schedules/{key:str}")
async def show(visit: ThisVisit, key: str) -> Page:
    database = visit.instance.database
    row = await listing.row_of(database, key)
    (strip,) = await strips(database, [row], visit.zone, _RUNS, visit.number("before", NEWEST))
    return visit.page("schedule.html", strip=strip, workflows=await workflow_names(database, [strip.workflow_id]))


ROUTES = [index, show]
