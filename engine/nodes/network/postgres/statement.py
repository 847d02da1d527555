"""SQL with its values kept apart, from where it is put together to where they are bound."""

from collections.abc import Iterable
from typing import NamedTuple, NotRequired, TypeAlias, TypedDict

from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Json


class Value(NamedTuple):
    value: Json


Piece: TypeAlias = str | Value


class Statement(TypedDict):
    sql: list[str]  # one value goes between each two
    values: list[Json]
    if_no_rows: NotRequired[str]  # an error, which undoes the transaction


def statement(*pieces: Piece) -> Statement:
    sql: list[list[str]] = [[]]
    values = []
    for piece in pieces:
        if isinstance(piece, Value):
            values.append(piece.value)
            sql.append([])
        else:
            sql[-1].append(piece)
    return {"sql": ["".join(texts) for texts in sql], "values": values}


def joined(separator: str, groups: Iterable[Iterable[Piece]]) -> list[Piece]:
    return [piece for group in groups for piece in (separator, *group)][1:]


def identifier(name: Json) -> str:
    if not isinstance(name, str) or not name or "\0" in name:
        raise NodeError(f"{shown(name)} is not the name of a schema, table or column")
    return '"' + name.replace('"', '""') + '"'
