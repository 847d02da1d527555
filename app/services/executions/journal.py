"""The engine's events as entries of the log, and back."""

from collections.abc import Callable, Iterable, Sequence

from app.platform.errors import Erased, NotFound
from app.services.workflows.catalog import Catalog
from engine.history import events, references
from engine.history.sharing import SharedValues
from engine.history.state import Execution, fold
from engine.model.errors import CorruptHistory
from engine.model.values import LARGE_BYTES, SMALL_BYTES, Json, pack_json, unpack_json, unpack_large_json
from engine.model.workflow import Workflow
from engine.threads import compute
from scheduler.log import Log
from scheduler.writes import Entry, Event

EXECUTION = "execution"  # the kind of task
ERASED = "execution.erased"  # the only event that follows an end

_LONG_HISTORY = 500


def execution_stream(execution_id: int | str) -> str:
    return f"{EXECUTION}:{execution_id}"


def execution_id_of(stream: str) -> str:
    return stream.removeprefix(f"{EXECUTION}:")


def entry_of(event: events.Event, seq: int = 0, pack: Callable[[Json], bytes] = pack_json) -> Entry:
    """An event that has been shared needs the `seq` at which it is to stand."""
    facts, data = event.encode()
    version, size = event.VERSION, 0
    if sharing := event.sharing:
        sharing.holder.seq = seq
    if sharing and sharing.references:
        facts[references.SOURCES] = sorted(each.seq for each in sharing.sources)
        data = sharing.stored(data)
        # It is a blob if it would be one whole, or if a source is: the views resolve only what is small and at hand.
        size = max(each.size for each in (sharing.holder, *sharing.sources))
    elif isinstance(event, events.Referring):
        version -= 1
    text = pack(data).decode() if data else "{}"
    if sharing:
        sharing.holder.size = max(sharing.holder.size, size, len(text))
    cancels = isinstance(event, events.CancelRequested)
    return Entry(event.TYPE, facts, text, version, event.IS_RESULT, cancels, event.IS_INLINE, size)


def first_entries(
    history: list[events.Event], values: SharedValues, pack: Callable[[Json], bytes] = pack_json
) -> list[Entry]:
    """For the events that open a stream. Each in `history` is replaced by the one to apply."""
    entries = []
    for place, event in enumerate(history):
        # A trigger's output is new, so it is not searched while its caller waits.
        is_new = isinstance(event, events.ExecutionCreated) and not event.trial
        history[place] = event if is_new else values.share(event)
        entries.append(entry_of(history[place], place + 1, pack))
        if is_new:
            values.hold(event, 1, len(entries[0].data))
    return entries


def fold_stored(execution_id: str, workflow: Workflow, history: list[events.Event], first: Entry | Event) -> Execution:
    """`fold`. A trigger's output is not measured, but the stored form of the `first` event shows if it is small."""
    execution = fold(execution_id, workflow, history)
    execution.runs[0].is_small = len(first.data) <= SMALL_BYTES and not execution.created.shared
    return execution


def is_erased(history: Sequence[Event]) -> bool:
    return bool(history) and "erased" in history[0].facts


def decode_all(history: Iterable[Event], values: SharedValues | None = None) -> list[events.Event]:
    """`history` includes the events that any of them refers to. `values` is told of each. Raises `Erased`."""
    decoded = []
    earlier: dict[int, dict[str, Json]] = {}
    for event in history:
        if event.is_bookkeeping:
            continue
        if "erased" in event.facts:
            raise Erased(f"the data of execution {execution_id_of(event.stream)} has been erased")
        stored = (unpack_large_json if len(event.data) > LARGE_BYTES else unpack_json)(event.data)
        earlier[event.seq] = data = references.filled(stored, event.seq, earlier)
        decoded.append(events.decode(event.type, event.version, event.facts | data))
        if values:
            sources = event.facts.get(references.SOURCES, ())
            values.hold(decoded[-1], event.seq, len(event.data), stored.get(references.FIELD), sources)
    return decoded


async def whole_data(log: Log, event: Event) -> dict[str, Json]:
    """Of one loaded event, with its references resolved. Raises `BadBlob`, or `CorruptHistory` if a source is gone."""
    data: dict[str, Json] = unpack_json(event.data)
    wanted = event.facts.get(references.SOURCES) if references.FIELD in data else None
    sources = await log.read_some(event.stream, wanted) if wanted else []
    return references.filled(data, event.seq, {each.seq: unpack_json(each.data) for each in sources})


async def replay(catalog: Catalog, history: Sequence[Event], values: SharedValues | None = None) -> Execution:
    if not history:
        raise NotFound("retention has just removed the execution")
    first = history[0]
    if "version_id" not in first.facts:
        raise CorruptHistory(f"{first.stream} does not begin by naming its workflow's version")
    workflow = await catalog.version(first.facts["version_id"])

    def folded() -> Execution:
        return fold_stored(execution_id_of(first.stream), workflow, decode_all(history, values), first)

    is_long = len(history) > _LONG_HISTORY or sum(len(event.data) for event in history) > LARGE_BYTES
    return await compute(folded) if is_long else folded()
