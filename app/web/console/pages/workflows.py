"""Workflows, with how their last executions went."""

from collections import defaultdict
from typing import get_args

from litestar import get
from litestar.di import NamedDependency

from app.services.executions.summary import Status
from app.web.console.context import Context, Page
from app.web.console.views.lookups import by_index
from engine.history.events import Mode
from scheduler.database import Database, Row

_PAGE = 50
_RECENT = 12


@get("/workflows")
async def index(context: Context, database: NamedDependency[Database]) -> Page:
    skip = context.number("skip", 0, most=10**9)
    rows = await database.fetch(
        "console.workflows", context.storable_text("name"), skip, _PAGE + 1, context.login.key.workflows
    )
    ids = [row["id"] for row in rows[:_PAGE]]
    recent: dict[str, list[Row]] = defaultdict(list)
    for row in await by_index(database, "console.recent_of_workflows", ids, get_args(Status), get_args(Mode), _RECENT):
        recent[row["workflow_id"]].append(row)
    more = len(rows) > _PAGE and context.here(skip=skip + _PAGE)
    return context.render("workflows.html", workflows=rows[:_PAGE], recent=recent, more=more)


ROUTES = [index]
