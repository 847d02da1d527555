"""Runs one statement after another on a connection, and collects their rows."""

import re
from typing import TypeAlias

import asyncpg
from asyncpg.types import Type

from engine.model.values import Json, dump_json
from engine.nodes.network.postgres.column_types import Catalog, ColumnType
from engine.nodes.network.postgres.connecting import Connection
from engine.nodes.network.postgres.reading import Style, to_json
from engine.nodes.network.postgres.statement import Statement
from engine.nodes.network.postgres.writing import cast_for, to_text

Row: TypeAlias = dict[str, Json]

_ROWS_PER_FETCH = 1000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Rejected(Exception):
    """An error that the node itself finds. It rolls the transaction back, as one from Postgres would."""


class Executor:
    def __init__(self, connection: Connection, style: Style, max_bytes: int) -> None:
        self._connection = connection
        self._catalog = Catalog(connection)
        self._style = style
        self._max_bytes = self._bytes_left = max_bytes
        self._places: dict[tuple[str, ...], list[tuple[ColumnType, str]]] = {}
        self.rows: list[list[Row]] = []  # for each statement that has run

    async def execute(self, statement: Statement) -> None:
        sql, texts = await self._bound(statement)
        prepared = await self._connection.prepare(sql, name="")  # a name would stay behind on a pooler's connection
        columns = [(each.name, await self._catalog.type_of(each.type.oid)) for each in prepared.get_attributes()]
        if columns and self._connection.is_in_transaction():
            rows = [self._row(columns, record) async for record in prepared.cursor(*texts, prefetch=_ROWS_PER_FETCH)]
        else:
            rows = [self._row(columns, record) for record in await prepared.fetch(*texts)]
        if not rows and "if_no_rows" in statement:
            raise Rejected(statement["if_no_rows"])
        self.rows.append(rows)

    def _row(self, columns: list[tuple[str, ColumnType]], record: asyncpg.Record) -> Row:
        row = {name: to_json(text, kind, self._style) for (name, kind), text in zip(columns, record, strict=True)}
        self._bytes_left -= len(dump_json(row))
        if self._bytes_left < 0:
            raise Rejected(f"the rows are over the limit of {self._max_bytes:,} bytes")
        return row

    async def _bound(self, statement: Statement) -> tuple[str, list[str | None]]:
        sql = tuple(statement["sql"])
        if sql not in self._places:
            self._places[sql] = await self._places_in(sql) if statement["values"] else []
        placed = list(zip(statement["values"], self._places[sql], strict=True))
        texts = [to_text(value, kind) for value, (kind, _) in placed]
        if any("\0" in text or _SURROGATE.search(text) for text in texts if text):
            raise Rejected("Postgres cannot store text with a NUL character or half of a surrogate pair")
        return _numbered(sql, [cast or cast_for(value, kind) for value, (kind, cast) in placed]), texts

    async def _places_in(self, sql: tuple[str, ...]) -> list[tuple[ColumnType, str]]:
        """The type that each value's place calls for, and a cast to text if it takes anything, as in `concat`."""
        casts = [""] * (len(sql) - 1)
        while True:
            try:
                types = await self._parameters_of(_numbered(sql, casts))
            except asyncpg.IndeterminateDatatypeError as error:
                named = re.search(r"\$(\d+)", str(error))
                if not named or casts[int(named[1]) - 1]:
                    raise
                casts[int(named[1]) - 1] = "::text"
            else:
                return [(await self._catalog.type_of(each.oid), cast) for each, cast in zip(types, casts, strict=True)]

    async def _parameters_of(self, sql: str) -> tuple[Type, ...]:
        """A savepoint keeps the open transaction usable if Postgres cannot infer a type."""
        if not self._connection.is_in_transaction():
            return (await self._connection.prepare(sql, name="")).get_parameters()
        await self._connection.execute("savepoint describe")
        try:
            types = (await self._connection.prepare(sql, name="")).get_parameters()
        except asyncpg.IndeterminateDatatypeError:
            await self._connection.execute("rollback to describe; release describe")
            raise
        await self._connection.execute("release describe")
        return types


def _numbered(sql: tuple[str, ...], casts: list[str]) -> str:
    return sql[0] + "".join(f"(${n}{cast}){text}" for n, (cast, text) in enumerate(zip(casts, sql[1:], strict=True), 1))
