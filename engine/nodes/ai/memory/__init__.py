"""Keeps what the packaged memories and the simple vector store would keep in their own process."""

from types import TracebackType
from typing import Self

from engine.context.asks import Answer
from engine.context.node_context import NodeContext
from engine.model.errors import NodeError, Suspended
from engine.model.values import Json
from engine.nodes.ai.memory.postgres import PostgresSessions
from engine.nodes.ai.memory.sessions import Sessions
from engine.nodes.ai.memory.vectors import VectorStores


class Remembering:
    """Around one try of a node. What the last run of its code has changed is committed if the try succeeds."""

    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._sessions = Sessions(context)
        self._vectors = VectorStores(context)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            self._context.with_outputs += [*self._sessions.changes(), *self._vectors.changes()]
        elif isinstance(error, Suspended | NodeError):
            self._sessions.copy_what_was_read()

    def before(self, others: Answer) -> Answer:
        """For a run of the code from its top."""
        self._sessions.drop_changes()
        self._vectors = vectors = VectorStores(self._context)
        sessions, postgres = self._sessions, PostgresSessions(self._context)

        async def answer(kind: str, asked: Json) -> Json:
            match kind:
                case "messages":
                    return await (postgres if "table" in asked else sessions).answer(asked)
                case "add_documents":
                    return await vectors.add(asked["key"], asked["documents"], clears=asked["clears"])
                case "search_documents":
                    return await vectors.search(asked["key"], asked["vector"], asked["most"])
            return await others(kind, asked)

        return answer
