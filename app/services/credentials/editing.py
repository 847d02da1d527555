"""Every change to a credential. Each is one transaction with an event, which says that it changed and never to what."""

import secrets

from app.platform.errors import BadInput, Conflict, NotFound
from app.services.credentials.key_check import require_database_key
from app.services.credentials.keyring import Keyring
from app.services.credentials.kinds import checked_data
from app.services.credentials.store import NAME
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Row
from scheduler.log import Log, Transaction
from scheduler.writes import Entry, Write


class CredentialEditor:
    def __init__(self, log: Log, keyring: Keyring) -> None:
        self._log = log
        self._keyring = keyring

    async def create(self, name: Json, type_name: Json, data: Json, *, credential_id: str = "") -> Row:
        credential_id, name = credential_id or secrets.token_hex(8), _checked_name(name)
        sealed = self._keyring.seal(credential_id, type_name, checked_data(type_name, data))
        async with self._log.transaction() as transaction:
            await require_database_key(transaction.session, self._keyring)
            (row,) = await transaction.session.fetch("credentials.create", credential_id, name, type_name, *sealed)
            await _note(transaction, row, "credential.created")
        return row

    async def update(self, credential_id: str, changes: dict[str, Json]) -> Row:
        """New `data` takes the place of the old, or is laid over it with `isPartialData`."""
        async with self._log.transaction() as transaction:
            row = await _lock(transaction, credential_id)
            name, type_name = _checked_name(changes.get("name", row["name"])), changes.get("type", row["type"])
            sealed = row["key_id"], row["sealed"]
            if "data" in changes or type_name != row["type"]:
                await require_database_key(transaction.session, self._keyring)
                data = changes.get("data")
                if changes.get("isPartialData") and isinstance(data, dict):
                    data = self._keyring.open(row) | data
                sealed = self._keyring.seal(credential_id, type_name, checked_data(type_name, data))
            (row,) = await transaction.session.fetch("credentials.update", credential_id, name, type_name, *sealed)
            await _note(transaction, row, "credential.updated")
        return row

    async def delete(self, credential_id: str) -> Row:
        async with self._log.transaction() as transaction:
            row = await _lock(transaction, credential_id)
            await transaction.session.execute("credentials.delete", credential_id)
            await _note(transaction, row, "credential.deleted")
        return row

    async def reencrypt(self) -> tuple[int, list[str]]:
        """Brings all credentials under the current key. Gives their number, and why any could not be read."""
        changed, problems = 0, []
        async with self._log.transaction() as transaction:
            for row in await transaction.session.fetch("credentials.lock_under_other_keys", self._keyring.current_id):
                try:
                    sealed = self._keyring.seal(row["id"], row["type"], self._keyring.open(row))
                except Conflict as error:
                    problems.append(str(error))
                    continue
                (row,) = await transaction.session.fetch(
                    "credentials.update", row["id"], row["name"], row["type"], *sealed
                )
                await _note(transaction, row, "credential.reencrypted")
                changed += 1
            if not problems:
                await transaction.session.execute("credentials.replace_key", self._keyring.current_id)
        return changed, problems


def described(row: Row) -> Json:
    return {
        "id": row["id"],
        "name": row["name"],
        "type": row["type"],
        "isManaged": False,
        "createdAt": format_instant(row["created_at"]),
        "updatedAt": format_instant(row["updated_at"]),
    }


def _checked_name(name: Json) -> str:
    if not isinstance(name, str) or not name.strip() or not NAME.fullmatch(name):
        raise BadInput("name: must be text of 1 to 128 characters, without NUL")
    return name


async def _lock(transaction: Transaction, credential_id: str) -> Row:
    row = await transaction.session.fetchrow("credentials.lock", credential_id)
    if row is None:
        raise NotFound(f"there is no credential {credential_id}")
    return row


async def _note(transaction: Transaction, row: Row, event_type: str) -> None:
    facts = {"credential_type": row["type"], "key_id": row["key_id"]}
    await transaction.append(Write(f"credential:{row['id']}", [Entry(event_type, facts)]))
