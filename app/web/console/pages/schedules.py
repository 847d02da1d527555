"""Schedules, each as a strip of its past and coming runs."""

from typing import get_args

from litestar import get
from litestar.di import NamedDependency

from app.services.queries.filters import ScheduleSearch
from app.services.queries.names import workflow_names
from app.services.queries.runs import id_of_schedule
from app.services.queries.status import has_worker, instances
from app.services.schedules import listing
from app.web.console.context import Context, Page, PageContext, as_number
from app.web.console.views.strips import NEWEST, strips
from scheduler.database import Database

_PAGE = 25
_STRIP = 16
_RUNS = 50


@get("/schedules")
async def index(context: Context, database: NamedDependency[Database]) -> Page:
    only = ScheduleSearch.read({name: context.text(name) or None for name in ScheduleSearch.field_names()})
    rows = await listing.search_as_shown(
        database, context.storable_text("after"), _PAGE + 1, only.prefix, only.workflow_id, only.status
    )
    return context.render(
        "schedules.html",
        strips=await strips(database, rows[:_PAGE], context.zone, context.now, _STRIP),
        has_worker=has_worker(await instances(database)),
        workflows=await workflow_names(database, (row["subject"] for row in rows)),
        statuses=[("", "All"), *((each, each.capitalize()) for each in get_args(listing.Status))],
        more=len(rows) > _PAGE and context.here(after=rows[_PAGE - 1]["name"]),
    )


@get("/schedules/{key:str}")
async def show(context: Context, database: NamedDependency[Database], key: str) -> Page:
    row = await listing.row_of(database, await id_of_schedule(database, key))
    (strip,) = await strips(database, [row], context.zone, context.now, _RUNS, _before(context))
    return context.render(
        "schedule.html",
        strip=strip,
        has_worker=has_worker(await instances(database)),
        workflows=await workflow_names(database, [strip.workflow_id, strip.schedule["errorWorkflow"]]),
    )


def _before(context: PageContext) -> tuple[str, int]:
    instant, _, digits = context.storable_text("before").partition("_")
    return (instant, as_number(digits) or 0) if instant else NEWEST


ROUTES = [index, show]
