"""Stores the credentials of an export, all of them or none."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from app.platform.errors import BadInput, Conflict
from app.services.credentials.editing import CredentialChanges, CredentialEditor, NewCredential
from app.services.credentials.exports import Exported
from app.services.credentials.keyring import Keyring
from app.services.credentials.tokens import is_same_client
from engine.model.credentials import TOKEN_FIELD
from scheduler.database import Row
from scheduler.log import Log, Transaction


class Imported(NamedTuple):
    id: str
    credential: Exported
    change: Literal["created", "replaced", "unchanged", "kept"]  # kept: the stored one differs, and stays


class Importer:
    def __init__(self, log: Log, editor: CredentialEditor, keyring: Keyring) -> None:
        self._log = log
        self._editor = editor
        self._keyring = keyring

    async def store(self, credentials: Sequence[Exported], *, replace: bool) -> list[Imported]:
        """Unless `replace`, none that is stored is changed: its secret may be newer than the export."""
        by_key: dict[object, Exported] = {}
        for each in credentials:
            if (other := by_key.setdefault(each.id or (each.name, each.type), each)) != each:
                raise BadInput(f'"{other.name}" and "{each.name}" differ, and have no ids that tell them apart')
        async with self._log.transaction() as transaction:
            await transaction.session.execute("credentials.lock_all")
            return [await self._store(transaction, each, replace) for each in by_key.values()]

    async def _store(self, transaction: Transaction, new: Exported, replace: bool) -> Imported:
        fields = {"name": new.name, "type": new.type, "data": new.data}
        if not (row := await _stored(transaction, new)):
            row = await self._editor.create_in(transaction, NewCredential.read(fields), new.id)
            return Imported(row["id"], new, "created")
        try:
            before = self._keyring.open(row)
        except Conflict:
            before = {}
        # A refresh here may have used the export's token up, so a sign-in that works is never replaced.
        if before.get(TOKEN_FIELD) and not row["problem"] and is_same_client(before, new.data):
            fields["data"] = {name: value for name, value in new.data.items() if name != TOKEN_FIELD}
            before = {name: value for name, value in before.items() if name != TOKEN_FIELD}
        if fields == {"name": row["name"], "type": row["type"], "data": before}:
            return Imported(row["id"], new, "unchanged")
        if replace:
            await self._editor.update_in(transaction, row["id"], CredentialChanges.read(fields))
        return Imported(row["id"], new, "replaced" if replace else "kept")


async def _stored(transaction: Transaction, new: Exported) -> Row | None:
    rows = await transaction.session.fetch("credentials.by_id_or_name", new.id or None, None if new.id else new.name)
    found = [row for row in rows if new.id or row["type"] == new.type]
    if len(found) > 1:
        raise Conflict(f'several credentials are called "{new.name}", so the one in the file needs an id')
    return found[0] if found else None
