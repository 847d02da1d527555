"""The stored form of an event whose large values are in other events of its stream, or earlier in itself.

Each such value is stored as null. The field `references` is a tree with the keys and indexes that lead to those nulls,
and each of its leaves is `[seq, *path]`: an event, and the way to the value in that event's data. No reference lies
inside a value that is referred to, so one step resolves each. `onceward.filled` does the same in SQL.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

from engine.model.errors import CorruptHistory
from engine.model.values import Json

FIELD = "references"
SOURCES = "refers_to"  # the fact that lists the other events which a reader needs

Path: TypeAlias = tuple[str | int, ...]


@dataclass(slots=True, eq=False)
class Holder:
    """An event whose values others may refer to."""

    size: int  # in bytes, with its references resolved
    stored: int  # in bytes, as it is in the log
    seq: int = 0  # known only when it is appended, since a signal may get there first


class Reference(NamedTuple):
    holder: Holder
    path: Path


References: TypeAlias = dict[str | int, "References | Reference"]


class Sharing(NamedTuple):
    """How a large event is to be stored."""

    holder: Holder  # the event itself
    sources: set[Holder]  # the other events that it refers to
    references: References
    hollow: dict[str, Json]  # its fields that have references, with null in their place

    @classmethod
    def of(cls, holder: Holder, sources: set[Holder], references: References, data: dict[str, Json]) -> Self:
        hollow = {str(name): _replaced(data[str(name)], tree, lambda _: None) for name, tree in references.items()}
        return cls(holder, sources, references, hollow)

    def stored(self, data: dict[str, Json]) -> dict[str, Json]:
        """The event and its sources must have their `seq`."""
        return {**data, **self.hollow, FIELD: _numbered(self.references)}


def filled(data: dict[str, Json], seq: int, earlier: Mapping[int, dict[str, Json]]) -> dict[str, Json]:
    """From the stored data of event `seq` and of those that it refers to. The result shares their values."""
    if FIELD not in data:
        return data

    def look_up(reference: list[Json]) -> Json:
        source, *path = reference
        value: Json = data if source == seq else earlier[source]
        for key in path:
            value = value[key]
        if value is None:
            raise LookupError
        return value

    try:
        whole: dict[str, Json] = _replaced(data, data[FIELD], look_up)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise CorruptHistory(f"event {seq} refers to a value that its stream does not hold") from None
    del whole[FIELD]
    return whole


def _replaced(value: Json, tree: Json, new: Callable[[Json], Json]) -> Json:
    if not isinstance(tree, dict):
        return new(tree)
    copy = value.copy()
    for name, below in tree.items():
        key = int(name) if isinstance(value, list) else name
        copy[key] = _replaced(value[key], below, new)
    return copy


def _numbered(tree: References | Reference) -> Json:
    if isinstance(tree, dict):
        return {str(key): _numbered(below) for key, below in tree.items()}
    return [tree.holder.seq, *tree.path]
