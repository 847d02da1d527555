"""/api/v1/credentials, in n8n's shapes. A credential's data goes in and never comes out."""

from typing import Annotated, Any, TypeAlias

from litestar import Controller, delete, get, patch, post
from litestar.di import NamedDependency
from litestar.params import JSONBody, PathParameter
from typing_extensions import TypedDict

from app.platform.errors import BadInput, NotFound
from app.platform.fields import Input, TimeText, doc
from app.services.credentials.editing import Credential, CredentialChanges, CredentialEditor, NewCredential, described
from app.services.credentials.signing_in import SignIns
from app.services.credentials.types import json_schema
from app.web.api.codec import Query
from app.web.api.paging import Page, Paging
from app.web.parameters import CredentialId
from scheduler.clock import format_instant
from scheduler.database import Database

_Type: TypeAlias = Annotated[str, PathParameter(description="Such as httpHeaderAuth.")]
_Editor: TypeAlias = NamedDependency[CredentialEditor]


class NewSignIn(Input):
    pkce: Annotated[bool, doc("Switch it off only for a provider that refuses PKCE.")] = True


class SignIn(TypedDict):
    url: Annotated[str, doc("Where to sign in. It works once, for whoever has it.")]
    redirectUri: Annotated[str, doc("Where the browser comes back to. The provider must know it.")]
    expiresAt: Annotated[TimeText, doc("Until when the sign-in can be finished.")]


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

    @get("/schema/{type_name:str}")
    async def schema(self, type_name: _Type) -> dict[str, Any]:
        """Describe the data of a type of credential, as a JSON Schema."""
        try:
            return json_schema(type_name)
        except BadInput as error:
            raise NotFound(str(error)) from None

    @get("/{credential_id:str}")
    async def show(self, database: NamedDependency[Database], credential_id: CredentialId) -> Credential:
        """Read a credential, without its data."""
        row = await database.fetchrow("credentials.by_id_or_name", credential_id, None)
        if row is None:
            raise NotFound(f"there is no credential {credential_id}")
        return described(row)

    @patch("/{credential_id:str}", also_answers=[409])
    async def update(
        self, credentials: _Editor, credential_id: CredentialId, data: JSONBody[CredentialChanges]
    ) -> Credential:
        """Change a credential."""
        return described(await credentials.update(credential_id, data))

    @delete("/{credential_id:str}", status_code=200)
    async def remove(self, credentials: _Editor, credential_id: CredentialId) -> Credential:
        """Delete a credential."""
        return described(await credentials.delete(credential_id))

    @post("/{credential_id:str}/sign-in", status_code=200, also_answers=[409])
    async def sign_in(
        self, sign_ins: NamedDependency[SignIns], credential_id: CredentialId, data: JSONBody[NewSignIn]
    ) -> SignIn:
        """Begin an OAuth2 sign-in."""
        begun = await sign_ins.begin(credential_id, pkce=data.pkce)
        return {"url": begun.url, "redirectUri": begun.redirect_uri, "expiresAt": format_instant(begun.expires_at)}
