"""Chat sessions and vector stores, which onceward.memory finds among the log's events.

A store is the `memory.changed` events of the executions that added to it, so turns need no lock. Clearing one removes
nothing but voids the earlier events, so each row follows from its own stream.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from engine.context.memories import Part
from engine.history.events import MemoryChanged, MemorySearched
from engine.model.values import Json, unpack_json
from scheduler.database import Database, retry_on_outage
from scheduler.writes import Event


class StoredMemories:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def parts(self, store: str, most: int | None = None) -> list[Part]:
        return [Part(*row) for row in await retry_on_outage(lambda: self._database.fetch("memory.parts", store, most))]

    async def entries(self, positions: Sequence[int]) -> Mapping[int, list[Json]]:
        rows = await retry_on_outage(lambda: self._database.fetch("memory.entries", positions)) if positions else []
        return {position: entries for position, data in rows if (entries := unpack_json(data).get("entries"))}


class MemoryRow(NamedTuple):
    position: int
    stream: str
    store: str
    entries: int
    size: int
    voids_from: int | None
    searched_at: datetime | None


def memory_rows_of(history: Sequence[Event]) -> list[MemoryRow]:
    return [_row(event) for event in history if event.type in (MemoryChanged.TYPE, MemorySearched.TYPE)]


def _row(event: Event) -> MemoryRow:
    facts, searched_at = event.facts, event.at if event.type == MemorySearched.TYPE else None
    count, size = (0, 0) if searched_at or "erased" in facts else (facts["count"], facts["size"])
    return MemoryRow(event.id, event.stream, facts["store"], count, size, facts.get("voids_from"), searched_at)
