"""Runs statements on one connection, and turns whatever happens into a result."""

import asyncio
import re
from collections.abc import Mapping
from typing import NotRequired, TypedDict

import asyncpg
from asyncpg.types import Type

from engine.http import AddressGuard
from engine.nodes.postgres.columns import to_json, to_text
from engine.nodes.postgres.connecting import Connection, connect
from engine.nodes.postgres.statement import Statement, identifier
from engine.values import Json, dump_json

_ROWS_PER_FETCH = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")
_REFUSES_TRANSACTIONS = re.compile(
    r"\s*(vacuum|reindex|(create|drop)\s+(database|(unique\s+)?index\s+concurrently))\b", re.IGNORECASE
)
_DRIVER_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


class Request(TypedDict):
    statements: list[Statement]
    large_as_numbers: bool


class Failure(TypedDict):
    error: str
    code: NotRequired[str]  # the SQLSTATE
    statement: int
    in_doubt: bool  # the connection broke, so the transaction may have been committed


class Rows(TypedDict):
    rows: list[list[dict[str, Json]]]  # for each statement


class _Refused(Exception):
    pass


class Session:
    """Connects when it is first needed. No two runs of a node share one, so no setting or lock outlives a run."""

    def __init__(self, data: Mapping[str, Json], guard: AddressGuard, connect_seconds: float, max_bytes: int) -> None:
        self._data = data
        self._guard = guard
        self._connect_seconds = connect_seconds
        self._max_bytes = max_bytes
        self._connection: Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.terminate()

    async def run(self, request: Request) -> Rows | Failure:
        """All the statements take effect, or none does."""
        try:
            if self._connection is None or self._connection.is_closed():
                await self._guard.clearance()
                async with asyncio.timeout(self._connect_seconds):
                    self._connection = await connect(self._data, self._guard)
        except (*_DRIVER_ERRORS, ValueError, OverflowError) as error:
            cause = "timed out" if isinstance(error, TimeoutError) else error
            return {"error": f"cannot connect to Postgres: {cause}", "statement": 0, "in_doubt": False}
        await self._guard.clearance()
        transaction = _Transaction(self._connection, request, self._max_bytes)
        try:
            await transaction.run()
        except (*_DRIVER_ERRORS, _Refused, ValueError, OverflowError) as error:
            position = min(len(transaction.rows), len(request["statements"]) - 1)
            lost = self._connection.is_closed() or isinstance(error, OSError | asyncpg.PostgresConnectionError)
            message = "the connection to Postgres broke" if lost else str(error)
            failure: Failure = {"error": message, "statement": position, "in_doubt": lost}
            if isinstance(error, asyncpg.PostgresError):
                failure["code"] = error.sqlstate
            return failure
        return {"rows": transaction.rows}


class _Transaction:
    def __init__(self, connection: Connection, request: Request, max_bytes: int) -> None:
        self._connection = connection
        self._request = request
        self._max_bytes = self._bytes_left = max_bytes
        self._types: dict[tuple[str, ...], tuple[Type, ...]] = {}
        self.rows: list[list[dict[str, Json]]] = []

    async def run(self) -> None:
        first, *others = self._request["statements"]
        if not others and _REFUSES_TRANSACTIONS.match(first["sql"][0]) and not first["values"]:
            await self._connection.fetch(first["sql"][0])
            self.rows.append([])
            return
        async with self._connection.transaction():
            for statement in self._request["statements"]:
                self.rows.append(await self._execute(statement))

    async def _execute(self, statement: Statement) -> list[dict[str, Json]]:
        sql = tuple(statement["sql"])
        if sql not in self._types:
            self._types[sql] = await self._types_of_values(sql) if statement["values"] else ()
        types = self._types[sql]
        prepared = await self._connection.prepare(_numbered(sql, [f"::text::{_spelled(each)}" for each in types]))
        texts = [to_text(value, each.kind == "array") for value, each in zip(statement["values"], types, strict=True)]
        if any("\0" in text or _SURROGATE.search(text) for text in texts if text):
            raise _Refused("Postgres cannot store text with a NUL character or half of a surrogate pair")
        columns, as_numbers = prepared.get_attributes(), self._request["large_as_numbers"]
        rows = []
        async for record in prepared.cursor(*texts, prefetch=_ROWS_PER_FETCH):
            row = {
                each.name: to_json(value, each.type.name, as_numbers)
                for each, value in zip(columns, record, strict=True)
            }
            self._bytes_left -= len(dump_json(row))
            if self._bytes_left < 0:
                raise _Refused(f"the rows are over the limit of {self._max_bytes:,} bytes")
            rows.append(row)
        if not rows and "if_no_rows" in statement:
            raise _Refused(statement["if_no_rows"])
        return rows

    async def _types_of_values(self, sql: tuple[str, ...]) -> tuple[Type, ...]:
        """Asks what each value's place calls for. One that takes anything, as in `concat`, gets text."""
        casts = [""] * (len(sql) - 1)
        while True:
            try:
                async with self._connection.transaction():
                    return (await self._connection.prepare(_numbered(sql, casts))).get_parameters()
            except asyncpg.IndeterminateDatatypeError as error:
                named = re.search(r"\$(\d+)", str(error))
                if not named or casts[int(named[1]) - 1]:
                    raise
                casts[int(named[1]) - 1] = "::text"


def _numbered(sql: tuple[str, ...], casts: list[str]) -> str:
    return sql[0] + "".join(f"(${n}{cast}){text}" for n, (cast, text) in enumerate(zip(casts, sql[1:], strict=True), 1))


def _spelled(kind: Type) -> str:
    name = kind.name.removesuffix("[]")
    return f"{identifier(kind.schema)}.{identifier(name)}{kind.name[len(name) :]}"
