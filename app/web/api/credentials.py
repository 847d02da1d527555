"""/api/v1/credentials, in n8n's shapes. A credential's data goes in and never comes out."""

from typing import Annotated, TypeAlias

from litestar import Controller, delete, get, patch, post
from litestar.di import NamedDependency
from litestar.params import JSONBody, PathParameter

from app.platform.errors import NotFound
from app.services.credentials.editing import Credential, CredentialChanges, CredentialEditor, NewCredential, described
from app.web.api.codec import Query
from app.web.api.paging import Page, Paging
from scheduler.database import Database

_Id: TypeAlias = Annotated[str, PathParameter(pattern="^[A-Za-z0-9_-]{1,64}$", description="The credential's id.")]
_Editor: TypeAlias = NamedDependency[CredentialEditor]


class Credentials(Controller):
    path = "/credentials"

    @get()
    async def index(self, database: NamedDependency[Database], params: Query[Paging]) -> Page[Credential]:
        """List credentials."""
        rows = await database.fetch("credentials.list", params.after, params.limit + 1)
        return params.page(rows, lambda row: row["id"], described)

    @post(status_code=200)
    async def create(self, credentials: _Editor, data: JSONBody[NewCredential]) -> Credential:
        """Create a credential."""
        return described(await credentials.create(data))

    @get("/{credential_id:str}")
    async def show(self, database: NamedDependency[Database], credential_id: _Id) -> Credential:
        """Read a credential, without its data."""
        row = await database.fetchrow("credentials.by_id_or_name", credential_id, None)
        if row is None:
            raise NotFound(f"there is no credential {credential_id}")
        return described(row)

    @patch("/{credential_id:str}", also_answers=[409])
    async def update(self, credentials: _Editor, credential_id: _Id, data: JSONBody[CredentialChanges]) -> Credential:
        """Change a credential."""
        return described(await credentials.update(credential_id, data))

    @delete("/{credential_id:str}", status_code=200)
    async def remove(self, credentials: _Editor, credential_id: _Id) -> Credential:
        """Delete a credential."""
        return described(await credentials.delete(credential_id))
