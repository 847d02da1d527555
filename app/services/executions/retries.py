"""The retries of one failure form a chain: each holds a dedup key that names the one before it.

So two cannot start at once, and each can go on from all that the others have done.
"""

from collections.abc import Sequence
from typing import NamedTuple

from app.services.executions.journal import decode_all, execution_id_of, execution_stream, is_erased
from app.services.executions.summary import summary_of
from app.services.workflows.catalog import Catalog
from engine.context.runtime import Progress
from engine.history import events
from engine.history.seeding import before_failure, has_effects
from engine.history.state import fold
from scheduler.log import Log
from scheduler.writes import Event

RETRIED = "retried:"  # with an execution's id, the dedup key of its first retry or fork
_AFTER_FORK = ":after-fork"


class Chain(NamedTuple):
    last: Sequence[Event]  # the history of its latest execution
    next_key: str  # the dedup key for one more
    progress: Progress
    chunks: Sequence[events.Event] = ()  # of an answer, which a caller who calls again is to get whole


async def chain_from(log: Log, catalog: Catalog, execution_id: str) -> Chain:
    """A retry that changed nothing outside is passed over, since it is harmless to do what it did again."""
    last = base = await log.read(execution_stream(execution_id))
    key, later = await _next(log, execution_id)
    effects = _has_effects(base) or _is_seeded(base) or not base
    while later:
        last = later
        if _has_effects(last):
            base, effects = last, True
        key, later = await _next(log, execution_id_of(last[0].stream))
    if last and summary_of(last).stopped_at is None:
        return Chain(last, key, Progress(None, effects, last[-1].at.timestamp()))
    if not base or is_erased(base):
        return Chain(last, key, Progress(None, effects, None))
    workflow = await catalog.version(base[0].facts["version_id"])
    before = before_failure(decode_all(base))
    chunks = [event for event in before if isinstance(event, events.ResponseStreamed)]
    return Chain(last, key, Progress(fold(execution_id_of(base[0].stream), workflow, before), effects, None), chunks)


async def _next(log: Log, execution_id: str) -> tuple[str, list[Event]]:
    """The key of the link after this execution, and the history of the retry that holds it."""
    for key in (f"{RETRIED}{execution_id}", f"{RETRIED}{execution_id}{_AFTER_FORK}"):
        stream = await log.database.fetchval("overview.stream_of_key", key)
        history = await log.read(stream) if stream else []
        if not any("forked_at" in event.facts for event in history):
            break
    return key, history


def _has_effects(history: Sequence[Event]) -> bool:
    if is_erased(history):
        return any(
            event.type.startswith(("call.", "child.", "static_data.", "resume.", "memory.changed")) for event in history
        )
    return has_effects(decode_all(history))


def _is_seeded(history: Sequence[Event]) -> bool:
    return any(event.type == events.ExecutionSeeded.TYPE for event in history)
