"""/api/v1/credentials, in n8n's shapes. A credential's data goes in and never comes out."""

from typing import Annotated, TypeAlias

from litestar import Controller, delete, get, patch, post
from litestar.params import FromQuery, PathParameter
from pydantic import Field, TypeAdapter

from app.platform.errors import NotFound
from app.services.credentials.editing import described
from app.web.api.parameters import refuse_unapplied_parameters
from app.web.api.wire import Answer, AnyRequest, Limit, ThisInstance, answer, page, read_cursor, read_object

_ID = "^[A-Za-z0-9_-]{1,64}$"
CredentialId: TypeAlias = Annotated[str, PathParameter(pattern=_ID)]

_CURSOR: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(pattern=_ID)])


class Credentials(Controller):
    path = "/credentials"

    @get(guards=[refuse_unapplied_parameters])
    async def index(self, instance: ThisInstance, limit: Limit = 100, cursor: FromQuery[str | None] = None) -> Answer:
        rows = await instance.database.fetch("credentials.list", read_cursor(cursor, _CURSOR) or "", limit + 1)
        return page(rows, limit, lambda row: row["id"], [described(row) for row in rows[:limit]])

    @post()
    async def create(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        given = await read_object(request)
        return answer(
            described(await instance.credentials.create(given.get("name"), given.get("type"), given.get("data")))
        )

    @get("/{credential_id:str}")
    async def show(self, instance: ThisInstance, credential_id: CredentialId) -> Answer:
        row = await instance.database.fetchrow("credentials.by_id_or_name", credential_id, None)
        if row is None:
            raise NotFound(f"there is no credential {credential_id}")
        return answer(described(row))

    @patch("/{credential_id:str}")
    async def update(self, instance: ThisInstance, request: AnyRequest, credential_id: CredentialId) -> Answer:
        return answer(described(await instance.credentials.update(credential_id, await read_object(request))))

    @delete("/{credential_id:str}", status_code=200)
    async def remove(self, instance: ThisInstance, credential_id: CredentialId) -> Answer:
        return answer(described(await instance.credentials.delete(credential_id)))
