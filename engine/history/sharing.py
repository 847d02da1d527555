"""Finds the large values of a new event that the execution's log holds already, so that it can refer to them.

A value is found by identity, or else by content, as when it comes back from a script. The event then takes the earlier
object in place of its copy, so memory holds once what the log holds once.

One event must stay cheap to read without a replay, as the API and the views do. Where a reference would spoil that, the
value is stored again, and later events refer to that copy. An answer to a caller is always stored whole, since any
instance may have to send it from that event alone.
"""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from engine.history import events
from engine.history.references import Holder, Path, Reference, References, Sharing
from engine.model.values import Json, pack_json

SMALLEST_EVENT = 4096  # in bytes; a smaller one is stored as it is, and nothing refers to it
_SMALLEST_VALUE = 1024
_SMALLEST_ITEM = 128  # for an item's JSON as a whole, since items come by the thousand
_DEEPEST = 6  # each level that is searched encodes a new value once more
# To show one event, a reader loads those that it refers to. Together they may be only so much larger than it is.
_MOST_LOADED = 64
_REFERENCE_BYTES = 16  # beside its two paths

_CALLS = (events.CallStarted, events.CallFinished, events.CallReused)
_RUNS = (events.NodeFinished, events.NodeReused)
_Event = TypeVar("_Event", bound=events.Event)


@dataclass(slots=True)
class _Known:
    value: Json
    key: str | bytes  # the text itself, or a digest
    size: int
    reference: Reference | None = None  # none while it has been stored only with references inside
    saving: int = 0  # the bytes that the reference saves
    repeated: int = 0  # the bytes that have been stored around the references inside it


class _Found(NamedTuple):
    value: Json
    references: References | Reference | None
    saved: int  # by those references
    reusable: int  # what references would save if it came again


class SharedValues:
    """Follows one execution's events, in the order in which they are recorded."""

    def __init__(self, blob_threshold: int) -> None:
        self._blob_threshold = blob_threshold
        self._index = _Index()
        self._unread: dict[Holder, tuple[events.Event, Json]] = {}  # most executions never need these in the index
        self._calls: dict[Holder, list[_Known]] = {}  # of the node in progress, with what they added to the index

    def share(self, event: _Event) -> _Event:
        """The event to record in its place. If that is not recorded, nothing more may be shared."""
        if not isinstance(event, events.Referring):
            return event
        if isinstance(event, events.CallFinished) and 0 < event.size < SMALLEST_EVENT:
            return event  # even with its request
        size = event.size if isinstance(event, _RUNS) else _size_of_carried(event)
        shared = event if size < SMALLEST_EVENT else self._with_references(event, size)
        if self._calls and isinstance(event, _RUNS):
            self._forget_calls(kept=shared.sharing.sources if shared.sharing else ())
        return shared  # type: ignore[return-value]

    def bytes_to_search(self, size: int) -> int:
        """How much `share` may have to read for an event of this size."""
        return 0 if size < SMALLEST_EVENT else size + sum(holder.stored for holder in self._unread)

    def hold(
        self, event: events.Event, seq: int, stored: int, references: Json = None, sources: Collection[int] = ()
    ) -> None:
        """Notes an event that is in the log, with the length of its data, its references and the events they name."""
        if self._calls and isinstance(event, _RUNS):
            named = set(sources)
            self._forget_calls(kept={holder for holder in self._calls if holder.seq in named})
        size = stored + event.shared if isinstance(event, events.Referring) and event.shared else stored
        if size >= SMALLEST_EVENT and event.CARRIES:
            holder = Holder(size, stored, seq)
            self._unread[holder] = event, references or {}
            if isinstance(event, _CALLS):
                self._calls[holder] = []

    def _with_references(self, event: events.Referring, size: int) -> events.Referring:
        self._read_held()
        holder = Holder(size, size)
        search = _Search(self._index, holder, self._blob_threshold)
        found = {name: search.visit(getattr(event, name), (name,), -levels) for name, levels in event.CARRIES.items()}
        if isinstance(event, _CALLS):
            self._calls[holder] = search.added
        shared = replace(event, **{name: each.value for name, each in found.items() if each})
        if (saved := sum(each.saved for each in found.values() if each)) < _SMALLEST_VALUE:
            shared.sharing = Sharing(holder, set(), {}, {})
            return shared
        references: References = {name: each.references for name, each in found.items() if each and each.references}
        shared.sharing = Sharing.of(holder, search.sources, references, vars(shared))
        shared.shared, holder.stored = saved, size - saved
        return shared

    def _read_held(self) -> None:
        for holder in list(self._unread):
            event, references = self._unread.pop(holder)
            search = _Search(self._index, holder, self._blob_threshold)
            for name, levels in event.CARRIES.items():
                search.learn(getattr(event, name), references.get(name), (name,), -levels)
            if holder in self._calls:
                self._calls[holder] = search.added

    def _forget_calls(self, kept: Collection[Holder]) -> None:
        """The state lets go of a node's calls when it ends, and so must this, unless the output is made of them."""
        for holder, added in self._calls.items():
            if holder not in kept:
                self._unread.pop(holder, None)
                for known in added:
                    if known.reference is None or known.reference.holder is holder:
                        self._index.remove(known)
        self._calls.clear()


class _Index:
    def __init__(self) -> None:
        self._by_identity: dict[int, _Known] = {}
        self._by_content: dict[str | bytes, _Known] = {}

    def find(self, value: Json, smallest: int) -> _Known | None:
        """None if it is small. What is new is not added."""
        if isinstance(value, str):
            if len(value) < smallest:
                return None
            return self._by_content.get(value) or _Known(value, value, len(pack_json(value)))
        if not isinstance(value, dict | list):
            return None
        if (known := self._by_identity.get(id(value))) and known.value is value:
            return known
        if len(text := pack_json(value)) < smallest:
            return None
        digest = hashlib.sha256(text).digest()
        return self._by_content.get(digest) or _Known(value, digest, len(text))

    def add(self, known: _Known) -> None:
        self._by_identity[id(known.value)] = self._by_content[known.key] = known

    def remove(self, known: _Known) -> None:
        self._by_identity.pop(id(known.value), None)
        if self._by_content.get(known.key) is known:
            del self._by_content[known.key]


class _Search:
    """One pass over one event. A `depth` below zero is that of the event's own structure, which is never shared."""

    def __init__(self, index: _Index, holder: Holder, blob_threshold: int) -> None:
        self.added: list[_Known] = []
        self._index = index
        self._holder = holder
        self._blob_threshold = blob_threshold
        self.sources: set[Holder] = set()
        self._may_load = _MOST_LOADED * holder.size

    def visit(self, value: Json, path: Path, depth: int) -> _Found | None:
        """None if there is nothing large in it."""
        if depth < 0:
            return self._visit_parts(value, path, depth)
        if (known := self._find(value, path, depth)) is None:
            return None
        if known.reference and known.saving > 0 and self._takes_source(known.reference.holder):
            return _Found(known.value, known.reference, known.saving, known.saving)
        found = self._visit_parts(known.value, path, depth)
        self._index.remove(known)
        known.value = found.value
        self._add(known)
        # Storing the small parts again and again must not cost more than storing the large ones once more.
        known.repeated += known.size - found.reusable
        if found.references and known.repeated <= found.saved:
            return found
        self._place(known, path)
        return _Found(known.value, None, 0, known.saving)

    def learn(self, value: Json, references: Json, path: Path, depth: int) -> None:
        """Adds the values of an event that is stored already, with these references."""
        if isinstance(references, list):
            return
        if depth >= 0 and references is None:
            if (found := self._find(value, path, depth)) is None:
                return
            self._add(known := _Known(value, found.key, found.size))
            self._place(known, path)
        for key, part in _parts_of(value, depth):
            self.learn(part, references and references.get(str(key)), (*path, key), depth + 1)

    def _visit_parts(self, value: Json, path: Path, depth: int) -> _Found:
        same, saved, reusable = value, 0, 0
        references: References = {}
        for key, part in _parts_of(value, depth):
            if (depth >= 0 or key != "pairedItem") and (found := self.visit(part, (*path, key), depth + 1)):
                if found.value is not part:
                    same = value.copy() if same is value else same
                    same[key] = found.value
                if found.references:
                    references[key] = found.references
                saved, reusable = saved + found.saved, reusable + found.reusable
        return _Found(same, references or None, saved, reusable)

    def _find(self, value: Json, path: Path, depth: int) -> _Known | None:
        return self._index.find(value, _SMALLEST_ITEM if depth == 0 and path[-1] == "json" else _SMALLEST_VALUE)

    def _takes_source(self, source: Holder) -> bool:
        """A small event takes none that is in a blob, so that SQL can still read it."""
        if source not in self.sources and source is not self._holder:
            if source.stored > self._may_load or self._holder.size <= self._blob_threshold < source.size:
                return False
            self._may_load -= source.stored
            self.sources.add(source)
        return True

    def _add(self, known: _Known) -> None:
        self._index.add(known)
        self.added.append(known)

    def _place(self, known: _Known, path: Path) -> None:
        known.reference = Reference(self._holder, path)
        known.saving = known.size - 2 * len(pack_json(path)) - _REFERENCE_BYTES


def _parts_of(value: Json, depth: int) -> Iterable[tuple[str | int, Json]]:
    if depth >= _DEEPEST:
        return ()
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def _size_of_carried(event: events.Event) -> int:
    return sum(_size_of(getattr(event, name), -levels) for name, levels in event.CARRIES.items())


def _size_of(value: Json, depth: int) -> int:
    """Part by part, since the text of values that are shared may be far larger than memory."""
    if depth < -1 and isinstance(value, dict | list):
        return sum(_size_of(part, depth + 1) for _, part in _parts_of(value, depth))
    return len(pack_json(value))
