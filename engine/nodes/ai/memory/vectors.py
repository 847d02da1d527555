"""The simple vector store. A search compares every document, a few parts at a time."""

import heapq
import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter, mul

from engine.context.memories import Part
from engine.context.node_context import NodeContext
from engine.history.calls import digest_of
from engine.history.events import Event, MemorySearched
from engine.model.errors import NodeError
from engine.model.values import Json, from_base64, to_base64
from engine.nodes.ai.memory.changes import PART_BYTES, Change
from engine.threads import compute

MOST_BYTES = 64 * 2**20  # in one store


class VectorStores:
    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._changes: dict[str, Change] = {}
        self._searched: dict[str, None] = {}

    async def add(self, key: str, documents: list[Json], *, clears: bool) -> None:
        """A node adds its documents in batches, and only the first of them clears the store."""
        store = _store_of(key)
        change = self._changes.setdefault(store, Change(clears))
        await compute(lambda: change.add(list(map(_packed, documents))))
        stored = 0 if change.clears else sum(part.size for part in await self._context.memories.parts(store))
        if stored + change.size > MOST_BYTES:
            del self._changes[store]
            raise NodeError(f'the vector store "{key}" would hold more than its limit of {MOST_BYTES // 2**20} MiB')

    async def search(self, key: str, vector: list[float], most: int) -> Json:
        """Pairs of a document and its cosine similarity, the nearest first."""
        store, steps, memories = _store_of(key), self._context.steps, self._context.memories
        self._searched[store] = None
        step = digest_of([store, vector, most])[:32]
        if step not in steps.records:
            found: list[Json] = []
            for positions in _batches((await memories.parts(store))[::-1]):
                parts = sorted((await memories.entries(positions)).items())
                found = await compute(_nearest, found, (each for _, part in parts for each in part), vector, most)
            if step not in steps.records:
                steps.finish(step, "a search of the vector store", "value", {"result": found})
        return steps.records[step]["outcome"]["result"]

    def changes(self) -> Iterator[Event]:
        node = self._context.running
        for store, change in self._changes.items():
            yield from change.events(node, store, 0 if change.clears else None)
        yield from (MemorySearched(node, store) for store in self._searched)


def _store_of(key: str) -> str:
    return digest_of(["vectors", key])[:32]


def _batches(parts: Sequence[Part]) -> Iterator[list[int]]:
    positions: list[int] = []
    size = 0
    for part in parts:
        positions.append(part.position)
        if (size := size + part.size) >= PART_BYTES:
            yield positions
            positions, size = [], 0
    yield positions


def _packed(document: Json) -> Json:
    """Most models give numbers that fit in four bytes."""
    try:
        numbers = array("d", document["vector"])
    except (KeyError, TypeError):
        raise NodeError("the embedding model gave no list of numbers for a document") from None
    if (short := array("f", numbers)) == numbers:
        numbers = short
    return {"document": document["document"], "type": numbers.typecode, "vector": to_base64(numbers.tobytes())}


def _nearest(found: list[Json], entries: Iterable[Json], query: list[float], most: int) -> list[Json]:
    scored = ([each["document"], _cosine(query, array(each["type"], from_base64(each["vector"])))] for each in entries)
    return heapq.nlargest(most, [*found, *scored], key=itemgetter(1))


def _cosine(query: list[float], stored: "array[float]") -> float:
    if len(query) != len(stored):
        sizes = f"{len(stored)} dimensions, and the query has {len(query)}"
        raise NodeError(f"the store holds vectors of {sizes}; fill and search it with the same embedding model")
    numbers = stored.tolist()
    lengths = math.hypot(*query) * math.hypot(*numbers)
    return sum(map(mul, query, numbers)) / lengths if lengths else 0.0
