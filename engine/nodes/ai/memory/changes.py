"""A change to a store, as the events that hold it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from engine.history.events import MemoryChanged
from engine.history.limits import size_of
from engine.model.values import Json

PART_BYTES = 2**20  # a reader loads a part whole


@dataclass
class Change:
    clears: bool = False
    entries: list[Json] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    size: int = 0

    def add(self, entries: list[Json]) -> None:
        sizes = list(map(size_of, entries))
        self.entries += entries
        self.sizes += sizes
        self.size += sum(sizes)

    def events(self, node: str, store: str, voids_from: int | None, start: int = 0) -> Iterator[MemoryChanged]:
        """Of the entries from `start` on."""
        while start < len(self.entries) or voids_from is not None:
            end, size = start, 0
            while end < len(self.entries) and size < PART_BYTES:
                end, size = end + 1, size + self.sizes[end]
            yield MemoryChanged(node, store, self.entries[start:end], end - start, size, voids_from)
            start, voids_from = end, None
