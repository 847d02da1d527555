"""Creates, changes and deletes credentials. What is stored never comes back to a page."""

from litestar import get, post
from litestar.di import NamedDependency

from app.platform.errors import NotFound, Refusal
from app.services.credentials.editing import CredentialChanges, CredentialEditor, NewCredential
from app.services.credentials.kinds import KINDS
from app.services.credentials.types import json_schema
from app.web.console.context import Context, Page
from app.web.console.views.credential_form import data_of, fields_of
from app.web.parameters import CredentialId
from engine.packages.catalog import installed
from scheduler.database import Database, Row

_FORM = "credential_form.html"


@get("/credentials/new")
async def new(context: Context) -> Page:
    if not (type_name := context.text("type")):
        return context.render("credential_types.html", types=sorted({*KINDS, *installed().credential_types}))
    return context.render(_FORM, stored=None, type_name=type_name, fields=fields_of(json_schema(type_name)))


@post("/credentials/new")
async def create(context: Context, credentials: NamedDependency[CredentialEditor]) -> Page:
    fields = fields_of(json_schema(type_name := context.text("type")))
    try:
        given = {"name": context.text("name"), "type": type_name, "data": data_of(fields, context.raw)}
        await credentials.create(NewCredential.read(given))
    except Refusal as refusal:
        return context.refuse(_FORM, str(refusal), stored=None, type_name=type_name, fields=fields)
    return context.done("/credentials", "The credential is stored.")


@get("/credentials/{credential_id:str}/edit")
async def edit(context: Context, database: NamedDependency[Database], credential_id: CredentialId) -> Page:
    row = await _stored(database, credential_id)
    return context.render(_FORM, stored=row, type_name=row["type"], fields=fields_of(json_schema(row["type"])))


@post("/credentials/{credential_id:str}/edit")
async def update(
    context: Context,
    database: NamedDependency[Database],
    credentials: NamedDependency[CredentialEditor],
    credential_id: CredentialId,
) -> Page:
    row = await _stored(database, credential_id)
    fields, is_partial = fields_of(json_schema(row["type"])), not context.text("whole")
    try:
        data = data_of(fields, context.raw)
        given = {"name": context.text("name"), "data": None if is_partial and not data else data}
        await credentials.update(credential_id, CredentialChanges.read({**given, "isPartialData": is_partial}))
    except Refusal as refusal:
        return context.refuse(_FORM, str(refusal), stored=row, type_name=row["type"], fields=fields)
    return context.done("/credentials", "The credential is changed.")


@post("/credentials/{credential_id:str}/delete")
async def delete(context: Context, credentials: NamedDependency[CredentialEditor], credential_id: CredentialId) -> Page:
    await credentials.delete(credential_id)
    return context.done("/credentials", "The credential is deleted.")


async def _stored(database: Database, credential_id: str) -> Row:
    row = await database.fetchrow("credentials.by_id_or_name", credential_id, None)
    if row is None:
        raise NotFound(f"there is no credential {credential_id}")
    return row


ROUTES = [new, create, edit, update, delete]
