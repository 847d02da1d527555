"""/api/v1/schedules. Where a path takes a schedule, its id or its name will do."""

from typing import Annotated

from litestar import Controller, delete, get, patch, post, put
from litestar.params import FromPath, FromQuery, QueryParameter
from pydantic import Field, TypeAdapter

from app.services.schedules import listing, spec
from app.services.workflows.listing import WORKFLOW_ID
from app.web.api.auth import CHANGES_NOTHING
from app.web.api.parameters import refuse_unapplied_parameters
from app.web.api.wire import Answer, AnyRequest, Limit, ThisInstance, answer, page, read_cursor, read_object

_NO_NUL = r"^[^\x00]*$"
_CURSOR: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(pattern=_NO_NUL)])


class Schedules(Controller):
    path = "/schedules"

    @get(guards=[refuse_unapplied_parameters])
    async def index(
        self,
        instance: ThisInstance,
        prefix: Annotated[str, QueryParameter(pattern=_NO_NUL)] = "",
        workflow_id: Annotated[
            str | None, QueryParameter(name="workflowId", pattern=f"^{WORKFLOW_ID.pattern}$")
        ] = None,
        status: FromQuery[listing.Status | None] = None,
        limit: Limit = 100,
        cursor: FromQuery[str | None] = None,
    ) -> Answer:
        after = read_cursor(cursor, _CURSOR) or ""
        rows = await listing.search(
            instance.database, after=after, prefix=prefix, workflow_id=workflow_id, status=status, limit=limit + 1
        )
        return page(rows, limit, lambda row: row["name"], [listing.described(row) for row in rows[:limit]])

    @post()
    async def create(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        outcome = await instance.schedules.create(await read_object(request))
        return answer(await listing.find(instance.database, outcome.id), 201 if outcome.created else 200)

    @post("/batch")
    async def create_many(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        outcomes = await instance.schedules.create_many(await read_object(request))
        return answer({"data": [outcome._asdict() for outcome in outcomes]})

    @post("/cancel")
    async def cancel(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        return answer(await instance.schedules.cancel(await read_object(request)))

    @post("/preview", opt=CHANGES_NOTHING)
    async def preview(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        return answer({"instants": spec.preview(await read_object(request), instance.clock.datetime())})

    @get("/{key:str}")
    async def show(self, instance: ThisInstance, key: FromPath[str]) -> Answer:
        return answer(await listing.find(instance.database, key))

    @put("/{key:str}")
    async def replace(self, instance: ThisInstance, request: AnyRequest, key: FromPath[str]) -> Answer:
        schedule_id = await instance.schedules.update(key, await read_object(request), keep_the_rest=False)
        return answer(await listing.find(instance.database, schedule_id))

    @patch("/{key:str}")
    async def edit(self, instance: ThisInstance, request: AnyRequest, key: FromPath[str]) -> Answer:
        schedule_id = await instance.schedules.update(key, await read_object(request), keep_the_rest=True)
        return answer(await listing.find(instance.database, schedule_id))

    @delete("/{key:str}", status_code=200)
    async def remove(self, instance: ThisInstance, key: FromPath[str]) -> Answer:
        shown = await listing.find(instance.database, key)
        await instance.schedules.delete(shown["id"])
        return answer(shown)

    @post("/{key:str}/pause")
    async def pause(self, instance: ThisInstance, key: FromPath[str]) -> Answer:
        await instance.schedules.pause(key)
        return answer(await listing.find(instance.database, key))

    @post("/{key:str}/resume")
    async def resume(self, instance: ThisInstance, key: FromPath[str]) -> Answer:
        await instance.schedules.resume(key)
        return answer(await listing.find(instance.database, key))

    @post("/{key:str}/run")
    async def run_now(self, instance: ThisInstance, key: FromPath[str]) -> Answer:
        return answer(await instance.schedules.run_now(key), 202)

    @post("/{key:str}/backfill")
    async def backfill(self, instance: ThisInstance, request: AnyRequest, key: FromPath[str]) -> Answer:
        return answer(await instance.schedules.backfill(key, await read_object(request)), 202)
