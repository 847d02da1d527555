"""Keeps a credential's OAuth2 token in its encrypted data, and lets one renewal run at a time in the cluster.

The turn is a claim in the row, and no lock, so no connection is held while a token URL takes its time.

A renewal runs in a task of its own, so a rotated token is stored even if the execution is cancelled.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import partial

from app.platform.errors import Refusal
from app.services.credentials.keyring import Keyring
from engine.model.credentials import TOKEN_FIELD, NoToken, Token, TokenRefused
from engine.model.values import Json
from scheduler.database import Database, Row, retry_on_outage
from scheduler.errors import Unavailable
from scheduler.loops import backoff

SILENT_AFTER = timedelta(seconds=10)

_BEAT_SECONDS = 1
_GRACE_SECONDS = 2  # after an outage everybody looks silent, and may still hold a token that must be stored


def is_same_client(before: Mapping[str, Json], after: Mapping[str, Json]) -> bool:
    return all((before.get(name) or "") == (after.get(name) or "") for name in ("clientId", "accessTokenUrl"))


class StoredTokens:
    """Of a credential as one node found it. It may be changed, signed in to or deleted while the node runs."""

    def __init__(
        self, database: Database, keyring: Keyring, row: Row, data: Mapping[str, Json], *, signs_in: bool
    ) -> None:
        self.token: Token = data.get(TOKEN_FIELD) or {}
        self._database = database
        self._keyring = keyring
        self._id, self._type, self._problem = row["id"], row["type"], row["problem"]
        self._data = data
        self._signs_in = signs_in

    async def replace(self, renew: Callable[[Token], Awaitable[Token]]) -> Token:
        async with self._turn() as row:
            data = self._data_in(row)
            if data is None:
                if self._signs_in:
                    raise NoToken("was changed or deleted while the node ran")
                return await renew(self.token)
            old = data.get(TOKEN_FIELD) or {}
            try:
                new = await renew(old)
            except TokenRefused as refusal:
                await retry_on_outage(partial(self._record, old, problem=str(refusal)))
                raise
            if new != old:
                await retry_on_outage(lambda: self._record(old, new))
            return new

    async def report(self, problem: str | None) -> None:
        if problem != self._problem:
            with suppress(Unavailable):  # the answer that has come matters more
                await self._record(self.token, problem=problem)

    async def _record(self, old: Token, new: Token | None = None, problem: str | None = None) -> None:
        """Records nothing if `old` has been replaced meanwhile, as by a new sign-in."""
        async with self._database.transaction() as session:
            row = await session.fetchrow("credentials.lock", self._id)
            data = self._data_in(row)
            if row is None or data is None or (data.get(TOKEN_FIELD) or {}) != old:
                return
            if new is None:
                await session.execute("credentials.report", self._id, problem)
            else:  # under the row's own key, since other instances may not have a newer one yet
                _, sealed = self._keyring.seal(self._id, self._type, data | {TOKEN_FIELD: new}, row["key_id"])
                await session.execute("credentials.store_token", self._id, sealed)
        self._problem = problem

    def _data_in(self, row: Row | None) -> dict[str, Json] | None:
        """None if the row's token is no longer one for the client that the node knows."""
        if row is None or row["type"] != self._type:
            return None
        try:
            data = self._keyring.open(row)
        except Refusal as error:
            raise NoToken(f"cannot be read: {error}") from None
        if self._signs_in:
            return data if is_same_client(self._data, data) else None
        return data if data | {TOKEN_FIELD: None} == {**self._data, TOKEN_FIELD: None} else None

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[Row | None]:
        claim = uuid.uuid4()
        row = await retry_on_outage(lambda: self._claim(claim))
        heartbeat = asyncio.create_task(self._keep(claim))
        try:
            yield row
        finally:
            heartbeat.cancel()
            with suppress(Unavailable):  # then the claim falls silent
                await self._database.fetch("credentials.end_renewal", self._id, claim)

    async def _claim(self, claim: uuid.UUID) -> Row | None:
        """Waits for its turn. None if the credential is gone."""
        silent, since, tries = None, 0.0, 0
        while True:
            replaceable = silent if time.monotonic() - since > _GRACE_SECONDS else None
            if row := await self._database.fetchrow(
                "credentials.claim_renewal", self._id, claim, replaceable, SILENT_AFTER
            ):
                return row
            if not (found := await self._database.fetchrow("credentials.silent_renewer", self._id, SILENT_AFTER)):
                return None
            if found["renewer"] != silent:
                silent, since = found["renewer"], time.monotonic()
            await asyncio.sleep(backoff(tries := tries + 1, first=0.02, longest=0.5))

    async def _keep(self, claim: uuid.UUID) -> None:
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            with suppress(Unavailable):
                await self._database.fetch("credentials.keep_renewal", self._id, claim)
