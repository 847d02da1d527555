"""What went into one step of an execution and what came out, at a cost that no execution can raise."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from app.services.executions.journal import replay, whole_data
from app.services.queries.turns import Call, is_of_a_turn, read_what_was_said, said_in
from app.services.workflows.catalog import Catalog
from app.web.console.views.lookups import outline
from engine.history import events
from engine.history.agenda import sources_from
from engine.model.errors import CorruptHistory
from engine.model.values import Json, Outputs, fields_of
from scheduler.errors import BadBlob
from scheduler.log import Log
from scheduler.writes import Event

SHOWN_CHARACTERS = 20_000
_SHOWN_PANES = 8
_LOADED_BYTES = 2 * 2**20
_REPLAYED_EVENTS = 1500
_ENCODER = json.JSONEncoder(indent=2, ensure_ascii=False)
_TOO_LARGE = "This is too large to show here."
_DETAILS = {"request": "Request", "result": "Result", "response": "Response", "item": "Call", "labels": "Labels"}
_NODE_RUNS = (events.NodeFinished.TYPE, events.NodeFailed.TYPE, events.NodeRetrying.TYPE, events.NodeReused.TYPE)
_WAITS = (events.WaitStarted.TYPE, events.ResumeAwaited.TYPE, events.ChildStarted.TYPE)


class Pane(NamedTuple):
    title: str
    text: str = ""
    size: int | None = None  # in items
    note: str = ""


class Payloads(NamedTuple):
    panes: list[Pane]
    error: str | None = None


async def payloads(log: Log, catalog: Catalog, chosen: Event) -> Payloads:
    """`chosen` need not hold its data."""
    seq = chosen.seq
    if chosen.type == events.CallRepeated.TYPE:
        seq = await log.database.fetchval("console.first_sent_at", chosen.stream, seq, chosen.facts["key"])
    try:
        inputs = await _inputs(log, catalog, chosen) if chosen.type in _NODE_RUNS + _WAITS else []
        too_large = Payloads([*inputs, Pane("Output", note=_TOO_LARGE)])
        if chosen.facts.get("size", 0) > _LOADED_BYTES:
            return too_large
        (event,) = await _read(log, chosen.stream, seq, seq)
        if len(event.data) + event.facts.get("shared", 0) > 2 * _LOADED_BYTES:
            return too_large
        data = await whole_data(log, event)
    except (BadBlob, CorruptHistory) as error:
        return Payloads([Pane("Data", note=f"It cannot be read: {error}.")])
    if is_of_a_turn(event.facts):
        return Payloads(_said(said_in(data)))
    data |= data.get("outcome", {})  # of a function's step
    panes = [*inputs, *_outputs(data.get("outputs", []))]
    panes += (pane(title, data[name]) for name, title in _DETAILS.items() if name in data)
    if seq != chosen.seq and (key := event.facts.get("idempotency_key")):
        panes.append(Pane("Idempotency key, both times", key))
    failure = data.get("error") or data.get("tolerated")
    if not failure and "went_on" in event.facts:
        failure = _first_error(data["outputs"])
    panes += _failure(failure) if failure else ()
    if len(panes) > _SHOWN_PANES:
        panes[_SHOWN_PANES:] = [Pane("More", note=f"{len(panes) - _SHOWN_PANES} more inputs and outputs are left out.")]
    return Payloads(panes, failure and str(failure["message"])[:2000])


async def panes_of_calls(log: Log, calls: Sequence[Call]) -> dict[int, list[Pane]]:
    """By the `seq` of each call's first event, as far as they fit together. One without an end has no known size."""
    ended = [call for call in calls if call.size is not None and call.size <= _LOADED_BYTES]
    totals = accumulate(call.size or 0 for call in ended)
    fitting = [call for call, total in zip(ended, totals, strict=True) if total <= _LOADED_BYTES]
    with suppress(BadBlob, CorruptHistory):  # the page of the event says why
        await read_what_was_said(log, fitting)
    return {call.first.seq: _said(call.said) for call in fitting}


def _said(said: dict[str, Json]) -> list[Pane]:
    titled = ((side.capitalize(), value) for side, value in said.items())
    return [_cut(title, value) if isinstance(value, str) else pane(title, value) for title, value in titled]


def _cut(title: str, text: str, items: int | None = None) -> Pane:
    note = f"Cut after {SHOWN_CHARACTERS:,} characters." if len(text) > SHOWN_CHARACTERS else ""
    return Pane(title, text[:SHOWN_CHARACTERS], items, note)


def pane(title: str, value: Json, items: int | None = None) -> Pane:
    pieces, length = [], 0
    for piece in _ENCODER.iterencode(value):
        pieces.append(piece)
        if (length := length + len(piece)) > SHOWN_CHARACTERS:
            break
    return _cut(title, "".join(pieces), items)


def _first_error(outputs: Outputs) -> Json:
    """Of the items that a node gave in place of those that failed."""
    errors = (fields_of(item).get("error") for items in reversed(outputs) for item in items)
    error = next(filter(None, errors), None)
    return error and {"message": error.get("message", error) if isinstance(error, dict) else error}


def _failure(failure: Json) -> Iterator[Pane]:
    details = dict(failure.get("details", {}))
    if trace := failure.get("traceback") or details.pop("stack", None):
        yield Pane("Traceback", str(trace)[-SHOWN_CHARACTERS:])
    if details:
        yield pane("Error details", details)


async def _inputs(log: Log, catalog: Catalog, chosen: Event) -> list[Pane]:
    """The log does not say where a run's items came from: that takes a replay of all before it."""
    earlier = await outline(log.database, chosen.stream, 1, min(chosen.seq - 1, _REPLAYED_EVENTS))
    if chosen.seq <= _REPLAYED_EVENTS and sum(map(_stored_size, earlier)) <= _LOADED_BYTES:
        is_copy = chosen.type == events.NodeReused.TYPE and chosen.facts["size"] <= _LOADED_BYTES
        history = await _read(log, chosen.stream, 1, chosen.seq if is_copy else chosen.seq - 1)
        if len(history[0].data) <= 2 * _LOADED_BYTES:
            execution = await replay(catalog, history[: chosen.seq - 1])
            step = execution.agenda.next
            sources = sources_from(json.loads(history[-1].data)["sources"]) if is_copy else step.sources if step else ()
            return [_items(f"Input from {each.node}", execution.items_at(each)) for each in sources if each]
    return [Pane("Input", note="What came before is too large to replay here. See the output of the node before.")]


def _stored_size(event: Event) -> int:
    size: int = event.facts.get("size", 0) - event.facts.get("shared", 0)
    return max(size, 0)


def _outputs(outputs: Outputs) -> list[Pane]:
    if len(outputs) == 1:
        return [_items("Output", outputs[0])]
    return [_items(f"Output {number}", items) for number, items in enumerate(outputs, 1) if items or len(outputs) < 4]


def _items(title: str, items: Sequence[Json]) -> Pane:
    return pane(title, [_without_bookkeeping(item) for item in items[: SHOWN_CHARACTERS // 4]], len(items))


def _without_bookkeeping(item: Json) -> Json:
    if not item.get("binary"):
        return item.get("json")
    files = {name: {key: each for key, each in file.items() if key != "data"} for name, file in item["binary"].items()}
    return {"json": item.get("json"), "binary": files}


async def _read(log: Log, stream: str, first: int, last: int) -> list[Event]:
    rows = await log.database.fetch("console.stretch", stream, first, last)
    return await log.blobs.load([Event.of(row) for row in rows])
