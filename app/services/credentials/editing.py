"""Every change to a credential. Each is one transaction with an event, which says that it changed and never to what."""

import secrets
from typing import TYPE_CHECKING, Annotated, TypeAlias, Union

from pydantic import AfterValidator, SkipValidation
from typing_extensions import TypedDict

from app.platform.errors import Conflict, NotFound
from app.platform.fields import Input, TimeText, doc
from app.services.credentials.key_check import require_database_key
from app.services.credentials.keyring import Keyring
from app.services.credentials.kinds import KINDS
from app.services.credentials.store import NAME
from app.services.credentials.tokens import is_same_client
from app.services.credentials.types import checked_data, has_sign_in, obsolete_fields
from engine.model.credentials import TOKEN_FIELD
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Row
from scheduler.log import Log, Transaction
from scheduler.writes import Entry, Write


def _checked_name(name: str) -> str:
    if not name.strip() or not NAME.fullmatch(name):
        raise ValueError("must be text of 1 to 128 characters, without NUL")
    return name


_Name: TypeAlias = Annotated[str, AfterValidator(_checked_name)]
if TYPE_CHECKING:
    _Data: TypeAlias = Json
else:
    _Data = SkipValidation[Union[*KINDS.values(), dict[str, Json]]]  # `checked_data` reads it, once the type is known


class NewCredential(Input, extra="ignore"):
    SECRET = True

    name: Annotated[_Name, doc("A name of up to 128 characters, by which a node can refer to it.")]
    type: Annotated[str, doc(f"Its type: {', '.join(KINDS)}, or one that an installed package declares.")]
    data: Annotated[_Data, doc("The fields of its type. They are stored encrypted.")]


class CredentialChanges(Input, extra="ignore"):
    """A field that is left out stays as it is."""

    SECRET = True

    name: Annotated[_Name | None, doc("Its new name.")] = None
    type: Annotated[str | None, doc("Its new type, which needs data too.")] = None
    data: Annotated[Json, doc("Its new data, as in NewCredential.")] = None
    is_partial_data: Annotated[bool, doc("Keeps the fields that data does not name.")] = False


class Credential(TypedDict):
    """Its data is never given out."""

    id: Annotated[str, doc("Its id.")]
    name: Annotated[str, doc("Its name.")]
    type: Annotated[str, doc("Its type.")]
    isManaged: Annotated[bool, doc("Always false. Clients of n8n expect it.")]
    createdAt: Annotated[TimeText, doc("When it was created.")]
    updatedAt: Annotated[TimeText, doc("When it last changed.")]


class CredentialEditor:
    def __init__(self, log: Log, keyring: Keyring) -> None:
        self._log = log
        self._keyring = keyring

    async def create(self, new: NewCredential, *, credential_id: str = "") -> Row:
        async with self._log.transaction() as transaction:
            return await self.create_in(transaction, new, credential_id)

    async def create_in(self, transaction: Transaction, new: NewCredential, credential_id: str) -> Row:
        credential_id = credential_id or secrets.token_hex(8)
        sealed = self._keyring.seal(credential_id, new.type, checked_data(new.type, new.data))
        await require_database_key(transaction.session, self._keyring)
        (row,) = await transaction.session.fetch("credentials.create", credential_id, new.name, new.type, *sealed)
        await _note(transaction, row, "credential.created")
        return row

    async def update(self, credential_id: str, changes: CredentialChanges) -> Row:
        async with self._log.transaction() as transaction:
            return await self.update_in(transaction, credential_id, changes)

    async def update_in(self, transaction: Transaction, credential_id: str, changes: CredentialChanges) -> Row:
        row = await _lock(transaction, credential_id)
        name, type_name = changes.name or row["name"], changes.type or row["type"]
        sealed = row["key_id"], row["sealed"]
        if changes.data is not None or type_name != row["type"]:
            await require_database_key(transaction.session, self._keyring)
            sealed = self._keyring.seal(credential_id, type_name, self._changed_data(row, type_name, changes))
            await transaction.session.execute("credentials.report", credential_id, None)
        (row,) = await transaction.session.fetch("credentials.update", credential_id, name, type_name, *sealed)
        await _note(transaction, row, "credential.updated")
        return row

    def _changed_data(self, row: Row, type_name: str, changes: CredentialChanges) -> dict[str, Json]:
        """A sign-in outlasts a change that leaves it with the same client."""
        try:
            before = self._keyring.open(row)
        except Conflict:
            if changes.is_partial_data:
                raise
            before = {}  # saving it whole is how it is repaired
        token, data = before.pop(TOKEN_FIELD, None), changes.data
        if isinstance(data, dict):
            if changes.is_partial_data:  # a newer version of its package may have dropped a field
                data = before | dict.fromkeys(obsolete_fields(type_name, before)) | data
            is_same = type_name == row["type"] and is_same_client(before, data)
            if token and is_same and has_sign_in(type_name, before) and has_sign_in(type_name, data):
                data = {TOKEN_FIELD: token} | data
        return checked_data(type_name, data)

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


def described(row: Row) -> Credential:
    return {
        "id": row["id"],
        "name": row["name"],
        "type": row["type"],
        "isManaged": False,
        "createdAt": format_instant(row["created_at"]),
        "updatedAt": format_instant(row["updated_at"]),
    }


async def _lock(transaction: Transaction, credential_id: str) -> Row:
    row = await transaction.session.fetchrow("credentials.lock", credential_id)
    if row is None:
        raise NotFound(f"there is no credential {credential_id}")
    return row


async def _note(transaction: Transaction, row: Row, event_type: str) -> None:
    facts = {"credential_type": row["type"], "key_id": row["key_id"]}
    await transaction.append(Write(f"credential:{row['id']}", [Entry(event_type, facts)]))
