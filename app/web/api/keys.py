"""/api/v1/keys."""

from typing import Annotated

from litestar import Controller, delete, get, post
from litestar.di import NamedDependency
from litestar.params import JSONBody, PathParameter

from app.services.keys.store import ApiKey, Keys, KeyWithSecret, NewKey, described
from app.web.api.codec import Answer, Query
from app.web.api.paging import Page, Paging


class ApiKeys(Controller):
    path = "/keys"

    @get()
    async def index(self, keys: NamedDependency[Keys], params: Query[Paging]) -> Page[ApiKey]:
        """List API keys, by name."""
        return params.page(await keys.listed(params.after, params.limit + 1), lambda row: row["name"], described)

    @post(also_answers=[409])
    async def create(self, keys: NamedDependency[Keys], data: JSONBody[NewKey]) -> Answer[KeyWithSecret]:
        """Create an API key. Only this answer has its secret."""
        return Answer(await keys.create(data), headers={"Cache-Control": "no-store"})

    @delete("/{name:str}", status_code=200, also_answers=[409])
    async def revoke(
        self, keys: NamedDependency[Keys], name: Annotated[str, PathParameter(description="The key's name.")]
    ) -> ApiKey:
        """Revoke an API key."""
        return await keys.revoke(name)
