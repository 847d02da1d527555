"""Workflows, with how their last executions went."""

from collections import defaultdict
from typing import get_args

from litestar import get

from app.services.executions.summary import Status
from app.web.console.views.lookups import by_index
from app.web.console.visit import Page, ThisVisit
from engine.history.events import Mode
from scheduler.database import Row

_PAGE = 50
_RECENT = 12


@get("/workflows")
async def index(visit: ThisVisit) -> Page:
    database, skip = visit.instance.database, visit.number("skip", 0, most=10**9)
    rows = await database.fetch("console.workflows", visit.storable_text("name"), skip, _PAGE + 1)
    ids = [row["id"] for row in rows[:_PAGE]]
    recent: dict[str, list[Row]] = defaultdict(list)
    for row in await by_index(database, "console.recent_of_workflows", ids, get_args(Status), get_args(Mode), _RECENT):
        recent[row["workflow_id"]].append(row)
    more = len(rows) > _PAGE and visit.here(skip=skip + _PAGE)
    return visit.page("workflows.html", workflows=rows[:_PAGE], recent=recent, more=more)


ROUTES = [index]
