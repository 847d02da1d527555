"""What the node must know of a type to read and write its text."""

from collections.abc import Mapping
from typing import NamedTuple

import asyncpg
from asyncpg.protocol.protocol import BUILTIN_TYPE_OID_MAP

BUILT_IN: Mapping[int, str] = BUILTIN_TYPE_OID_MAP

_DEFINITION = """
    select typbasetype, case when typoutput = 'pg_catalog.array_out'::regproc then typelem else 0 end, typdelim
    from pg_catalog.pg_type where oid = $1
"""


class ColumnType(NamedTuple):
    """A domain is described by the type that it rests on."""

    name: str = ""  # only a built-in type has one
    element: "ColumnType | None" = None  # of an array
    delimiter: str = ","  # between an array's elements


class Catalog:
    def __init__(self, connection: "asyncpg.Connection[asyncpg.Record]") -> None:
        self._connection = connection
        self._known = {oid: ColumnType(name) for oid, name in BUILT_IN.items() if not name.endswith("[]")}

    async def type_of(self, oid: int) -> ColumnType:
        if oid not in self._known:
            self._known[oid] = await self._look_up(oid)
        return self._known[oid]

    async def _look_up(self, oid: int) -> ColumnType:
        ((base, element, delimiter),) = await self._connection.fetch(_DEFINITION, str(oid))
        if int(base):
            return await self.type_of(int(base))
        return ColumnType("", await self.type_of(int(element)), delimiter) if int(element) else ColumnType()
