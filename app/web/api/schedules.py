"""/api/v1/schedules."""

from typing import Annotated, TypeAlias

from litestar import Controller, delete, get, patch, post, put
from litestar.di import NamedDependency
from litestar.params import JSONBody, PathParameter
from typing_extensions import TypedDict

from app.platform.fields import TimeText, doc
from app.services.queries.filters import ScheduleSearch
from app.services.schedules import editing, listing
from app.services.schedules.listing import Schedule
from app.services.schedules.spec import NewSchedule, Preview, ScheduleChanges, ScheduleReplacement
from app.web.api.codec import Answer, DescribedBy, Query
from app.web.api.paging import Page, Paging
from engine.model.values import Json
from scheduler.clock import DatabaseClock
from scheduler.database import Database

_Key: TypeAlias = Annotated[str, PathParameter(description="The schedule's id or name.")]
_Editor: TypeAlias = NamedDependency[editing.ScheduleEditor]
_Database: TypeAlias = NamedDependency[Database]
_Replacement: TypeAlias = Annotated[JSONBody[dict[str, Json]], DescribedBy(ScheduleReplacement)]
_Changes: TypeAlias = Annotated[JSONBody[dict[str, Json]], DescribedBy(ScheduleChanges)]


class ScheduleQuery(Paging, ScheduleSearch):
    pass


class CreatedSchedules(TypedDict):
    data: Annotated[list[editing.CreatedSchedule], doc("One for each schedule of the request, in its order.")]


class Instants(TypedDict):
    instants: Annotated[list[TimeText], doc("The instants, oldest first.")]


class Schedules(Controller):
    path = "/schedules"

    @get()
    async def index(self, database: _Database, params: Query[ScheduleQuery]) -> Page[Schedule]:
        """List schedules, by name."""
        rows = await listing.search(
            database, params.after, params.limit + 1, params.prefix, params.workflow_id, params.status
        )
        return params.page(rows, lambda row: row["name"], listing.described)

    @post(also_answers=[200, 409])
    async def create(self, database: _Database, schedules: _Editor, data: JSONBody[NewSchedule]) -> Answer[Schedule]:
        """Create a schedule. The same one again changes nothing, and is answered with 200."""
        outcome = await schedules.create(data)
        return Answer(await listing.find(database, outcome["id"]), status_code=201 if outcome["created"] else 200)

    @post("/batch", status_code=200, also_answers=[409])
    async def create_many(self, schedules: _Editor, data: JSONBody[editing.ScheduleBatch]) -> CreatedSchedules:
        """Create many schedules, all or none."""
        return {"data": await schedules.create_many(data)}

    @post("/cancel", status_code=200, also_answers=[409])
    async def cancel(self, schedules: _Editor, data: JSONBody[editing.Cancellation]) -> editing.Cancelled:
        """Delete those of these schedules that still have a run to come."""
        return await schedules.cancel(data)

    @post("/preview", status_code=200)
    async def preview(self, clock: NamedDependency[DatabaseClock], data: JSONBody[Preview]) -> Instants:
        """List the next instants of a recurrence."""
        return {"instants": data.instants(clock.datetime())}

    @get("/{key:str}")
    async def show(self, database: _Database, key: _Key) -> Schedule:
        """Read a schedule."""
        return await listing.find(database, key)

    @put("/{key:str}", also_answers=[409])
    async def replace(self, database: _Database, schedules: _Editor, key: _Key, data: _Replacement) -> Schedule:
        """Replace a schedule."""
        return await listing.find(database, await schedules.update(key, data, keep_the_rest=False))

    @patch("/{key:str}", also_answers=[409])
    async def edit(self, database: _Database, schedules: _Editor, key: _Key, data: _Changes) -> Schedule:
        """Change fields of a schedule."""
        return await listing.find(database, await schedules.update(key, data, keep_the_rest=True))

    @delete("/{key:str}", status_code=200, also_answers=[409])
    async def remove(self, database: _Database, schedules: _Editor, key: _Key) -> Schedule:
        """Delete a schedule."""
        schedule = await listing.find(database, key)
        await schedules.delete(schedule["id"])
        return schedule

    @post("/{key:str}/pause", status_code=200, also_answers=[409])
    async def pause(self, database: _Database, schedules: _Editor, key: _Key) -> Schedule:
        """Pause a schedule. Runs that fall due meanwhile are missed."""
        await schedules.pause(key)
        return await listing.find(database, key)

    @post("/{key:str}/resume", status_code=200, also_answers=[409])
    async def resume(self, database: _Database, schedules: _Editor, key: _Key) -> Schedule:
        """Resume a schedule."""
        await schedules.resume(key)
        return await listing.find(database, key)

    @post("/{key:str}/run", status_code=202, also_answers=[409])
    async def run_now(self, schedules: _Editor, key: _Key) -> editing.ExtraRun:
        """Start an extra run now."""
        return await schedules.run_now(key)

    @post("/{key:str}/backfill", status_code=202, also_answers=[409])
    async def backfill(self, schedules: _Editor, key: _Key, data: JSONBody[editing.Backfill]) -> editing.Backfilled:
        """Run the past instants of a range."""
        return await schedules.backfill(key, data)
