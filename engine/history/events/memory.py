"""What outlives an execution in a chat session or a vector store. Each is committed with the end of its node."""

from engine.history.events.base import Event
from engine.model.values import Json


class MemoryChanged(Event):
    """A store is the entries of these events, of whichever executions, in the order of the log."""

    TYPE = "memory.changed"
    FACTS = ("node", "store", "count", "size", "voids_from")
    IS_INLINE = True

    node: str
    store: str  # a digest of its name
    entries: list[Json]
    count: int
    size: int
    voids_from: int | None = None  # the store's earlier events no longer count, from the one with this id on


class MemorySearched(Event):
    """Keeps a vector store's documents from retention."""

    TYPE = "memory.searched"
    FACTS = ("node", "store")

    node: str
    store: str
