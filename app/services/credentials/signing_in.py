"""A person's sign-in to an OAuth2 provider. It is kept in the database, so any instance can take the way back."""

import secrets
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from app.platform.errors import BadInput, Conflict, Gone, NotFound, Refusal
from app.platform.tokens import token_digest
from app.services.credentials.editing import CredentialChanges, CredentialEditor
from app.services.credentials.store import CredentialStore
from engine.http.authorization_code import authorization_url, code_grant
from engine.http.hops import BadRequest
from engine.http.oauth2 import OAuth2
from engine.http.token_requests import error_code
from engine.model.credentials import TOKEN_FIELD, Credential, NoToken, signs_in
from scheduler.database import Database, Row
from scheduler.log.actors import acting_as, current_actor

CALLBACK_PATH = "/rest/oauth2-credential/callback"  # n8n's, so that what is registered with a provider stays valid
LIFETIME = timedelta(minutes=15)

_OVER = "this sign-in has expired, or was not begun here; begin it again"


class Begun(NamedTuple):
    credential: Credential
    url: str
    redirect_uri: str
    state: str
    expires_at: datetime


class SignIns:
    def __init__(
        self, database: Database, store: CredentialStore, editor: CredentialEditor, oauth2: OAuth2, public_url: str
    ) -> None:
        self._database = database
        self._store = store
        self._editor = editor
        self._oauth2 = oauth2
        self._public_url = public_url

    async def begin(
        self, credential_id: str, *, redirect_uri: str = "", pkce: bool = True, needs_login: bool = False
    ) -> Begun:
        """Whoever has the URL can finish it, unless it `needs_login`. Until then the old token stays."""
        credential = await self._store.outside_workflows(credential_id)
        if not signs_in(credential.data):
            raise Conflict(f'the credential "{credential.name}" is not of an OAuth2 grant with a sign-in')
        state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(48) if pkce else None
        redirect_uri = redirect_uri or self._public_url + CALLBACK_PATH
        try:
            url = authorization_url(credential.data, redirect_uri, state, verifier)
        except BadRequest as error:
            raise Conflict(f'the credential "{credential.name}" needs an authUrl: {error}') from None
        row = (token_digest(state), credential_id, redirect_uri, verifier, current_actor(), needs_login, LIFETIME)
        if not (expires_at := await self._database.fetchval("sign_ins.begin", *row)):
            raise NotFound(f"there is no credential {credential_id}")
        return Begun(credential, url, redirect_uri, state, expires_at)

    async def find(self, state: str) -> Row:
        if row := await self._database.fetchrow("sign_ins.find", token_digest(state)):
            return row
        raise Gone(_OVER)

    async def finish(self, begun: Row, query: Mapping[str, str]) -> Row:
        """Gives the credential. `query` is what the provider sent the browser back with, and is taken only once."""
        if not query.get("code") and not query.get("error"):
            raise BadInput("the address has no code from the provider")
        if not await self._database.fetchval("sign_ins.take", begun["digest"]):
            raise Gone("this sign-in has been used already")
        outcome = "the sign-in was interrupted; begin it again"
        try:
            credential, outcome = await self._exchange(begun, query), ""
        except Refusal as error:
            outcome = str(error)
            raise
        finally:
            await self._database.fetch("sign_ins.end", begun["digest"], outcome)
        return credential

    async def _exchange(self, begun: Row, query: Mapping[str, str]) -> Row:
        if query.get("error"):
            raise Conflict(f"the provider did not grant access ({error_code(query['error']) or 'no known reason'})")
        credential = await self._store.outside_workflows(begun["credential_id"])
        grant = code_grant(query["code"], begun["redirect_uri"], begun["verifier"])
        try:
            token = await self._oauth2.ask_for_token(credential.data, grant)
        except NoToken as error:
            raise Conflict(f"the sign-in gave no token: {error}") from None
        # Some nodes read it, as QuickBooks' do for the company that was chosen.
        rest = {name: value for name, value in query.items() if name not in ("code", "state")}
        changes = {"data": {TOKEN_FIELD: {**token, "callbackQueryString": rest}}, "isPartialData": True}
        with acting_as(begun["actor"]):
            return await self._editor.update(credential.id, CredentialChanges.read(changes))
