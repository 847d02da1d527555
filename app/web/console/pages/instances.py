"""The instances, their budgets, and what their crashes led to."""

from litestar import get
from litestar.di import NamedDependency

from app.services.budgets import describe_holders
from app.services.queries.names import schedule_names, workflow_names
from app.services.queries.status import budgets, instances
from app.web.console.context import Context, Page
from app.web.console.views.lookups import last_events
from engine.history.events import CallRepeated
from scheduler.database import Database

_SHOWN = 50


@get("/instances")
async def index(context: Context, database: NamedDependency[Database], instance_name: NamedDependency[str]) -> Page:
    repeats = await last_events(database, [CallRepeated.TYPE], _SHOWN)
    crashes = await last_events(database, ["task.expired", "task.failed", "task.dead"], _SHOWN)
    dead = [row["stream"] for row in await database.fetch("console.dead_triggers", _SHOWN)]
    return context.render(
        "instances.html",
        instances=await instances(database),
        budgets=[(each, describe_holders(each)) for each in await budgets(database) if each["used"]],
        repeats=repeats,
        crashes=crashes,
        dead=dead,
        schedules=await schedule_names(database, (event.schedule_id for event in crashes)),
        most=_SHOWN,
        this_instance=instance_name,
        workflows=await workflow_names(database, (event.subject for event in repeats + crashes)),
    )


ROUTES = [index]
