"""Finds the credential that a node names."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from app.platform.errors import Conflict, NotFound, Refusal
from app.services.credentials.expressions import OwnExpressions
from app.services.credentials.keyring import Keyring
from app.services.credentials.kinds import KINDS
from app.services.credentials.tokens import StoredTokens
from app.services.credentials.types import require_known, with_defaults
from engine.model.credentials import TOKEN_FIELD, Credential, Reference, choose, signs_in
from engine.model.errors import NodeError
from scheduler.database import Database, Row, retry_on_outage

ID = re.compile("[A-Za-z0-9_-]{1,64}")
NAME = re.compile(r"[^\x00\ud800-\udfff]{1,128}")


class _Stored(NamedTuple):
    id: str
    name: str
    type: str
    row: Row


class Standing(NamedTuple):
    """What may be shown of a credential's data."""

    signs_in: bool
    has_token: bool
    problem: str | None


class CredentialStore:
    """Each use reads the row, so a change or a deletion holds from the next run of a node on every instance."""

    def __init__(
        self, database: Database, keyring: Keyring, environment: Mapping[str, str | None] | None = None
    ) -> None:
        self._database = database
        self._keyring = keyring
        self._expressions = OwnExpressions(environment or {})

    async def find(self, reference: Reference, types: Sequence[str]) -> Credential:
        """An outage is no fault of the node's, so this waits for its end. Expressions that need a workflow stay.

        If its package is missing here, the data is as it was stored, and the node leaves the work to another worker.
        """
        keys = [key if NAME.fullmatch(key) else None for key in (reference.id, reference.name)]
        rows = await retry_on_outage(lambda: self._database.fetch("credentials.by_id_or_name", *keys))
        stored = choose(reference, types, [_Stored(row["id"], row["name"], row["type"], row) for row in rows])
        try:
            return await self._opened(stored.row, evaluate=stored.type not in KINDS)
        except Refusal as error:
            raise NodeError(str(error)) from None

    async def outside_workflows(self, credential_id: str) -> Credential:
        if not (row := await self._database.fetchrow("credentials.by_id_or_name", credential_id, None)):
            raise NotFound(f"there is no credential {credential_id}")
        require_known(row["type"])
        return await self._opened(row, evaluate=True)

    def standing(self, row: Row) -> Standing:
        try:
            data = with_defaults(row["type"], self._keyring.open(row))
        except Refusal as error:
            return Standing(False, False, str(error))
        return Standing(signs_in(data), bool(data.get(TOKEN_FIELD)), row["problem"] and f"It {row['problem']}.")

    async def _opened(self, row: Row, *, evaluate: bool) -> Credential:
        stored = self._keyring.open(row)
        data = with_defaults(row["type"], stored)
        try:
            data = await self._expressions.evaluated(data) if evaluate else data
        except NodeError as error:
            raise Conflict(f'the credential "{row["name"]}" cannot be used: {error}') from None
        tokens = StoredTokens(self._database, self._keyring, row, stored, signs_in=signs_in(data))
        return Credential(row["id"], row["name"], row["type"], data, tokens)
