"""Simple Memory: the messages of a workflow's chat sessions.

A try records which parts it has read, and not their text, or the log would grow with the square of a conversation.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TypeAlias

from engine.context.memories import Memories
from engine.context.node_context import NodeContext
from engine.history.calls import digest_of
from engine.history.events import Event
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.nodes.ai.memory.changes import Change

MOST_PARTS = 2000  # of one read, which gets the newest
MOST_BYTES = 16 * 2**20  # of one read, and of what one node run adds

_NAME = "the memory"
_Read: TypeAlias = list[tuple[int, list[Json]]]  # each part's position and messages, the oldest first


def session_store(workflow_id: str, session: str) -> str:
    return digest_of(["session", workflow_id, session])[:32]


async def newest_parts(memories: Memories, store: str, last: int | None) -> list[int]:
    """The positions of enough parts for the `last` messages, the oldest first."""
    positions: list[int] = []
    count = size = 0
    for part in await memories.parts(store, min(last or MOST_PARTS, MOST_PARTS)):
        if (last and count >= last) or (positions and size + part.size > MOST_BYTES):
            break
        positions.append(part.position)
        count, size = count + part.entries, size + part.size
    return positions[::-1]


async def read_parts(memories: Memories, positions: Sequence[int]) -> _Read:
    return sorted((await memories.entries(positions)).items())


class Sessions:
    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._reads: dict[str, _Read] = {}  # by the key of their step
        self._changes: defaultdict[str, Change] = defaultdict(Change)
        self._one_at_a_time = asyncio.Lock()

    async def answer(self, asked: Json) -> Json:
        store = session_store(self._context.workflow_id, asked["session"])
        async with self._one_at_a_time:
            match asked["action"]:
                case "read":
                    return await self._messages(store, asked["last"])
                case "clear":
                    self._changes[store] = Change(clears=True)
                case _:
                    self._changes[store].add(asked["messages"])
                    if self._changes[store].size > MOST_BYTES:
                        del self._changes[store]
                        raise NodeError(f"a node can add at most {MOST_BYTES // 2**20} MiB to a session's memory")
        return None

    def drop_changes(self) -> None:
        self._changes.clear()

    def changes(self) -> Iterator[Event]:
        for store, change in self._changes.items():
            voids_from, kept = self._left_of(store, change.entries) if change.clears else (None, 0)
            yield from change.events(self._context.running, store, voids_from, kept)

    def copy_what_was_read(self) -> None:
        """The node may go on weeks later and must then send the same prompts, whatever retention has removed."""
        steps = self._context.steps
        for key, read in self._reads.items():
            if read and f"{key}-copy" not in steps.records:
                steps.finish(f"{key}-copy", _NAME, "value", {"result": [list(part) for part in read]})

    async def _messages(self, store: str, last: int | None) -> list[Json]:
        change = self._changes[store]
        read = [] if change.clears else await self._read(store, last)
        return [*(message for _, messages in read for message in messages), *change.entries][-(last or 0) :]

    async def _read(self, store: str, last: int | None) -> _Read:
        key, steps, memories = _key_of(store, last), self._context.steps, self._context.memories
        if key not in self._reads:
            records = steps.records
            if copy := records.get(f"{key}-copy"):
                self._reads[key] = copy["outcome"]["result"]
            elif record := records.get(key):
                self._reads[key] = await read_parts(memories, list(accumulate(record["outcome"]["result"])))
            else:
                positions = await newest_parts(memories, store, last)
                steps.finish(key, _NAME, "value", {"result": [b - a for a, b in pairwise([0, *positions])]})
                self._reads[key] = await read_parts(memories, positions)
        return self._reads[key]

    def _left_of(self, store: str, messages: list[Json]) -> tuple[int | None, int]:
        """To drop a session's last messages, a node clears it and adds the others again. Those stay where they are.

        Gives the position from which the session is void, and how many of `messages` lie before that.
        """
        kept = 0
        for position, part in self._reads.get(_key_of(store, None), ()):
            if messages[kept : kept + len(part)] != part:
                return position if kept else 0, kept
            kept += len(part)
        return None if kept else 0, kept


def _key_of(store: str, last: int | None) -> str:
    return f"memory-{store}-{last or 'all'}"
