"""How chat sessions and vector stores are read. Nodes change them by events."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from engine.model.values import Json


class Part(NamedTuple):
    """What one event has added to a store."""

    position: int
    entries: int
    size: int


class Memories(Protocol):
    async def parts(self, store: str, most: int | None = None) -> list[Part]:
        """The newest first."""

    async def entries(self, positions: Sequence[int]) -> Mapping[int, list[Json]]:
        """Without the parts that have been erased or removed."""


class NoMemories:
    async def parts(self, store: str, most: int | None = None) -> list[Part]:
        return []

    async def entries(self, positions: Sequence[int]) -> Mapping[int, list[Json]]:
        return {}
