"""Names who asked for a change. Every event that is written on their behalf gets the fact `actor`."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from msgspec.structs import replace

from scheduler.writes import Write

_ACTING: ContextVar[tuple[str, object] | None] = ContextVar("acting", default=None)


def act_as(actor: str) -> None:
    """For the rest of this asyncio task. The tasks that it starts, such as an execution, act for nobody."""
    _ACTING.set((actor, asyncio.current_task()))


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    before = _ACTING.get()
    act_as(actor)
    try:
        yield
    finally:
        _ACTING.set(before)


def current_actor() -> str | None:
    acting = _ACTING.get()
    return acting[0] if acting and acting[1] is asyncio.current_task() else None


def attributed(writes: Sequence[Write]) -> Sequence[Write]:
    if (actor := current_actor()) is None:
        return writes
    return [replace(write, entries=[entry.with_facts({"actor": actor}) for entry in write.entries]) for write in writes]
