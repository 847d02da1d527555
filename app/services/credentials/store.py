"""Finds the credential that a node names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from app.platform.errors import Refusal
from app.services.credentials.keyring import Keyring
from app.services.credentials.kinds import with_repaired_keys
from app.services.credentials.tokens import StoredTokens
from engine.model.credentials import Credential, Reference, choose, signs_in
from engine.model.errors import NodeError
from scheduler.database import Database, Row, retry_on_outage

NAME = re.compile(r"[^\x00\ud800-\udfff]{1,128}")


class _Stored(NamedTuple):
    id: str
    name: str
    type: str
    row: Row


class CredentialStore:
    """Nothing is cached, so a change or a deletion holds from the next run of a node on every instance."""

    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring

    async def find(self, reference: Reference, types: Sequence[str]) -> Credential:
        """An outage is no fault of the node's, so this waits for its end."""
        keys = [key if NAME.fullmatch(key) else None for key in (reference.id, reference.name)]
        rows = await retry_on_outage(lambda: self._database.fetch("credentials.by_id_or_name", *keys))
        stored = choose(reference, types, [_Stored(row["id"], row["name"], row["type"], row) for row in rows])
        try:
            data = self._keyring.open(stored.row)
        except Refusal as error:
            raise NodeError(str(error)) from None
        usable = with_repaired_keys(stored.type, data)
        tokens = StoredTokens(self._database, self._keyring, stored.row, data, signs_in=signs_in(usable))
        return Credential(stored.id, stored.name, stored.type, usable, tokens)
