"""Creates, changes and deletes schedules, with a preview of their instants."""

from zoneinfo import ZoneInfo

from litestar import get, post
from litestar.di import NamedDependency

from app.platform.errors import Refusal
from app.services.queries.names import workflow_names
from app.services.schedules import listing
from app.services.schedules.editing import ScheduleEditor
from app.services.schedules.spec import NewSchedule
from app.services.workflows.catalog import HTTP_WORKFLOW
from app.web.console.context import Context, Page, PageContext
from app.web.console.views import schedule_form
from app.web.console.views.lookups import workflow_choices
from app.web.console.views.wording import with_local_times
from engine.model.values import Json
from engine.run.check import is_timezone
from scheduler.database import Database

_PREVIEWED = 10
_LARGEST_FORM = 2**20


@get("/schedules/new")
async def new(context: Context, database: NamedDependency[Database]) -> Page:
    return await _serve(context, database, None, {})


@post("/schedules/new", request_max_body_size=_LARGEST_FORM)
async def create(
    context: Context, database: NamedDependency[Database], schedules: NamedDependency[ScheduleEditor]
) -> Page:
    return await _serve(context, database, schedules, {})


@get("/schedules/{key:str}/edit")
async def edit(context: Context, database: NamedDependency[Database], key: str) -> Page:
    return await _serve(context, database, None, await listing.find(database, key))


@post("/schedules/{key:str}/edit", request_max_body_size=_LARGEST_FORM)
async def update(
    context: Context, database: NamedDependency[Database], schedules: NamedDependency[ScheduleEditor], key: str
) -> Page:
    return await _serve(context, database, schedules, await listing.find(database, key))


@post("/schedules/{key:str}/delete")
async def delete(context: Context, schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    await schedules.delete(key)
    return context.done("/schedules", "The schedule is deleted.")


async def _serve(context: PageContext, database: Database, editor: ScheduleEditor | None, schedule: Json) -> Page:
    """With an `editor`, the form has been sent: to be saved, or for a preview."""
    now = context.now
    before = schedule_form.texts_of(schedule, now, context.timezone)
    typed = schedule_form.edited(before, context.text) if editor else before
    zone = ZoneInfo(typed["timezone"] if is_timezone(typed["timezone"]) else context.timezone)
    workflows = await workflow_choices(database) | await workflow_names(
        database, [before["workflowId"], before["errorWorkflow"]]
    )
    workflows.pop(HTTP_WORKFLOW, None)  # a URL chooses it
    values = {"schedule": schedule, "typed": typed, "before": before, "own_zone": zone, "workflows": workflows}
    if not (editor or schedule):
        return context.render("schedule_form.html", instants=None, **values)
    try:
        changes = schedule_form.timing(typed, before, schedule, now)
        if editor and context.text("do") == "save":
            changes |= schedule_form.other_changes(typed, before, schedule)
            return context.done(f"/schedules/{await _save(editor, schedule, changes)}", "The schedule is saved.")
        instants = schedule_form.instants(changes, schedule, now, _PREVIEWED)
    except Refusal as refusal:
        return context.refuse("schedule_form.html", with_local_times(str(refusal), now, zone), instants=None, **values)
    return context.render("schedule_form.html", instants=instants, **values)


async def _save(editor: ScheduleEditor, schedule: Json, changes: dict[str, Json]) -> str:
    if schedule:
        return await editor.update(schedule["id"], changes, keep_the_rest=True)
    return (await editor.create(NewSchedule.read(changes)))["id"]


ROUTES = [new, create, edit, update, delete]
