"""/api/v1/keys."""

from typing import Annotated

from litestar import Controller, delete, get, post
from litestar.params import FromPath, FromQuery
from pydantic import Field, TypeAdapter

from app.platform.fields import Fields
from app.services.keys.store import NAME, described
from app.web.api.parameters import refuse_unapplied_parameters
from app.web.api.wire import Answer, AnyRequest, Limit, ThisInstance, answer, page, read_cursor, read_object

_CURSOR: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(pattern=f"^{NAME.pattern}$")])


class ApiKeys(Controller):
    path = "/keys"

    @get(guards=[refuse_unapplied_parameters])
    async def index(self, instance: ThisInstance, limit: Limit = 100, cursor: FromQuery[str | None] = None) -> Answer:
        rows = await instance.keys.listed(read_cursor(cursor, _CURSOR) or "", limit + 1)
        return page(rows, limit, lambda row: row["name"], [described(row) for row in rows[:limit]])

    @post()
    async def create(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        fields = Fields(await read_object(request), "", ("name", "readOnly"))
        created = await instance.keys.create(fields.text("name"), read_only=fields.flag("readOnly"))
        return answer(created, 201, {"Cache-Control": "no-store"})

    @delete("/{name:str}", status_code=200)
    async def revoke(self, instance: ThisInstance, name: FromPath[str]) -> Answer:
        return answer(await instance.keys.revoke(name))
