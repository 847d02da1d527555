"""The engine's events as entries of the log, and back."""

from collections.abc import Iterable, Sequence

from app.platform.errors import Erased, NotFound
from app.services.workflows.catalog import Catalog
from engine.history import events
from engine.history.state import Execution, fold
from engine.model.errors import CorruptHistory
from engine.model.values import pack_json, unpack_json
from scheduler.writes import Entry, Event

EXECUTION = "execution"  # the kind of task
ERASED = "execution.erased"  # the only event that follows an end


def execution_stream(execution_id: int | str) -> str:
    return f"{EXECUTION}:{execution_id}"


def execution_id_of(stream: str) -> str:
    return stream.removeprefix(f"{EXECUTION}:")


def entry_of(event: events.Event) -> Entry:
    facts, data = event.encode()
    cancels = isinstance(event, events.CancelRequested)
    text = pack_json(data).decode() if data else "{}"
    return Entry(event.TYPE, facts, text, event.VERSION, event.IS_RESULT, cancels, event.IS_INLINE)


def is_erased(history: Sequence[Event]) -> bool:
    return bool(history) and "erased" in history[0].facts


def decode_all(history: Iterable[Event]) -> list[events.Event]:
    """Raises `Erased`."""
    return [_decoded(event) for event in history if not event.is_bookkeeping]


def _decoded(event: Event) -> events.Event:
    if "erased" in event.facts:
        raise Erased(f"the data of execution {execution_id_of(event.stream)} has been erased")
    return events.decode(event.type, event.version, event.facts | unpack_json(event.data))


async def replay(catalog: Catalog, history: Sequence[Event]) -> Execution:
    if not history:
        raise NotFound("retention has just removed the execution")
    first = history[0]
    if "version_id" not in first.facts:
        raise CorruptHistory(f"{first.stream} does not begin by naming its workflow's version")
    return fold(execution_id_of(first.stream), await catalog.version(first.facts["version_id"]), decode_all(history))
