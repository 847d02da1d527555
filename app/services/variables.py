"""The instance's variables, which expressions read as `$vars`."""

import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Self

from pydantic import AfterValidator

from app.platform.errors import BadInput, Conflict, NotFound
from app.platform.fields import Expected, Input, doc, matching, shown
from engine.model.values import dump_json
from scheduler.database import Database, retry_on_outage
from scheduler.log import Log, Transaction
from scheduler.writes import Entry, Write

MAX_VARIABLES = 1000

_KEY = re.compile("[A-Za-z0-9_]{1,50}")
_VALUE = re.compile(r"[^\x00\ud800-\udfff]{0,1000}")


def _checked_value(value: str) -> str:
    if not _VALUE.fullmatch(value):
        raise Expected("text of at most 1,000 characters, without NUL")
    return value


class NewVariable(Input, extra="ignore"):
    key: Annotated[
        str, matching(_KEY, "1 to 50 letters, digits and underscores"), doc("Its name, as in $vars.SHOP_URL.")
    ]
    value: Annotated[
        str, AfterValidator(_checked_value), doc("Its value. Executions record it, so keep secrets in credentials.")
    ]


async def stored_variables(database: Database) -> dict[str, str]:
    return {row["key"]: row["value"] for row in await retry_on_outage(lambda: database.fetch("variables.all"))}


class VariableEdit:
    """One transaction at a time changes variables, and each change commits with its event."""

    def __init__(self, transaction: Transaction, stored: dict[str, tuple[str, str]]) -> None:
        self._transaction = transaction
        self.stored = stored  # each key's id and value

    @classmethod
    async def begin(cls, transaction: Transaction) -> Self:
        await transaction.session.execute("variables.take_turn")
        rows = await transaction.session.fetch("variables.all")
        return cls(transaction, {row["key"]: (row["id"], row["value"]) for row in rows})

    def key_of(self, variable_id: str) -> str:
        for key, (each, _) in self.stored.items():
            if each == variable_id:
                return key
        raise NotFound(f"there is no variable {shown(variable_id)}")

    async def create(self, new: NewVariable) -> str:
        """Returns its id."""
        if len(self.stored) >= MAX_VARIABLES:
            raise BadInput(f"an instance has at most {MAX_VARIABLES:,} variables")
        await self._save(variable_id := secrets.token_hex(8), new)
        return variable_id

    async def replace(self, variable_id: str, new: NewVariable) -> None:
        key = self.key_of(variable_id)
        del self.stored[key]
        await self._save(variable_id, new)
        if key != new.key:
            await self._note(key, Entry("variable.deleted"))

    async def delete(self, key: str) -> None:
        await self._transaction.session.execute("variables.delete", self.stored.pop(key)[0])
        await self._note(key, Entry("variable.deleted"))

    async def _save(self, variable_id: str, new: NewVariable) -> None:
        if new.key in self.stored:
            raise Conflict(f"key: there is a variable {new.key} already")
        self.stored[new.key] = variable_id, new.value
        await self._transaction.session.execute("variables.save", variable_id, new.key, new.value)
        await self._note(new.key, Entry("variable.set", {}, dump_json({"value": new.value})))

    async def _note(self, key: str, entry: Entry) -> None:
        await self._transaction.append(Write(f"variable:{key}", [entry]))


@asynccontextmanager
async def editing_variables(log: Log) -> AsyncIterator[VariableEdit]:
    async with log.transaction() as transaction:
        yield await VariableEdit.begin(transaction)
