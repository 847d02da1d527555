"""Tells which call of an earlier try a script is asking for again. Pure.

A call's number will not do, since a list may have grown. Nor will its bytes alone, since they may hold the time.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote

from engine.history.calls import HTTP, KEY_HEADER, digest_of, only_reads
from engine.history.events import ChangedWrites, SentCall
from engine.model.errors import FatalError
from engine.model.values import Json, dump_json

# Headers that can differ between two sendings of one request. Any other, such as an account's id, makes it another.
_SAYS_NOTHING = re.compile(
    "^(accept|content-|user-agent)|auth|cookie|token|key|secret|sign|nonce|date|time|trace|request-id|correlation",
    re.IGNORECASE,
)
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_READING = re.compile(rf"{_UUID}|\d{{4}}-\d\d-\d\dT[\d:.]{{8,12}}(?:Z|[+-]\d\d:\d\d)|(?<!\d)\d{{10}}(?:\d{{3}})?(?!\d)")
# From what a script mentions to what that may look like in a request.
_TRACES = {
    r"[rR]andom": rf"{_UUID}|\b0\.\d+(?:e-\d+)?|[A-Za-z0-9]{{6,}}",
    r"\$(now|today)|\bDate(Time)?\b": r"\d+(?:[-/.:T ]\d+)+|\d{8,}",
    r"\$(execution\.(id|resume)|resumeWebhookUrl)": r"\b[0-9a-f]{64}|\d+",
}


class MayBeRepeat(FatalError):
    def __init__(self) -> None:
        super().__init__(
            "the script asks for a write that differs from an earlier try's only in what may be the time, chance or "
            'the execution\'s id; retry with changedWrites set to "keep" if it is the same write, or else to "send"'
        )


class Placed(NamedTuple):
    slot: str
    request: Json  # the one to send, which is an earlier try's if that may have taken effect
    fingerprint: str | None


class Slots:
    def __init__(
        self,
        code: str,
        earlier: Mapping[str, Sequence[SentCall]],
        recorded: Mapping[str, SentCall],
        changed_writes: ChangedWrites | None,
    ) -> None:
        self._earlier, self._recorded, self._changed_writes = earlier, recorded, changed_writes
        self._taken = {sent.get("slot", key) for key, sent in recorded.items()}
        # Release 0.1.0 logged no slots, and its keys must come out the same.
        self._names_by_headers = not any(map(str.isdecimal, [*earlier, *self._taken]))
        self._repeats = Counter[str]()
        self._readings: set[Json] = set()
        traces = [trace for mention, trace in _TRACES.items() if re.search(mention, code)]
        self._traces = re.compile("|".join(traces)) if traces else None
        self._known: dict[str, deque[str]] = defaultdict(deque)  # slots, by a digest, a fingerprint or an outline
        for slot, sendings in earlier.items():
            for sent in sendings:
                outline = self._outline(sent["request"]) if _may_have_written(sent) else None
                for name in filter(None, (digest_of(_asked(sent["request"])), sent.get("fingerprint"), outline)):
                    self._known[name].append(slot)

    def note(self, seen: Mapping[str, Json]) -> None:
        """Takes in what a turn saw of the clock and of chance."""
        for milliseconds, _ in [*seen.get("start", ()), *seen.get("clock", ())]:
            self._readings.update((int(milliseconds), int(milliseconds // 1000), int(milliseconds // 1000) + 1))
        self._readings.update(re.findall(_UUID, dump_json(seen.get("crypto"))))

    def place(self, key: str, request: Json) -> Placed:
        name = digest_of(_asked(request) if self._names_by_headers else HTTP.payload(request))
        self._repeats[name] += 1
        if sent := self._recorded.get(key):
            return Placed(sent.get("slot", key), sent["request"], sent.get("fingerprint"))
        fingerprint = self._fingerprint(request)
        if slot := self._take(digest_of(_asked(request))):
            return Placed(slot, request, fingerprint)
        if slot := self._take(fingerprint) or self._take_lookalike(request):
            sent = next(filter(_may_have_written, reversed(self._earlier[slot])), None)
            return Placed(slot, _to_send_again(sent) if sent else request, fingerprint)
        return Placed(self._take_new(name), request, fingerprint)

    def _take_new(self, name: str) -> str:
        while (slot := f"{name}/{self._repeats[name]}") in self._taken or slot in self._earlier:
            self._repeats[name] += 1
        self._taken.add(slot)
        return slot

    def _take(self, name: str | None) -> str | None:
        slots = self._known.get(name) if name else None
        while slots:
            if (slot := slots.popleft()) not in self._taken:
                self._taken.add(slot)
                return slot
        return None

    def _take_lookalike(self, request: Json) -> str | None:
        """Only an operator can say whether it is the same write."""
        if not self._known or self._changed_writes == "send":
            return None
        if (slot := self._take(self._outline(request))) and self._changed_writes != "keep":
            raise MayBeRepeat
        return slot

    def _fingerprint(self, request: Json) -> str | None:
        """Of a write without the times and UUIDs that the script is known to have read, if it holds any."""
        if not self._traces or only_reads(request):
            return None
        text = _text_of(request)
        masked = _READING.sub(lambda found: "\0" if self._was_read(found[0]) else found[0], text)
        return None if masked == text else digest_of(["fingerprint", masked])

    def _was_read(self, text: str) -> bool:
        return not self._readings.isdisjoint(_meanings(text))

    def _outline(self, request: Json) -> str | None:
        """Of a write without all that could come from what the script mentions."""
        if not self._traces or only_reads(request):
            return None
        return digest_of(["outline", self._traces.sub(_without_digits, _text_of(request))])


def essence(request: Json) -> Json:
    """Without what is added to a script's request on its way into the log."""
    headers = {name: value for name, value in request["headers"].items() if name.lower() != KEY_HEADER.lower()}
    return {name: value for name, value in request.items() if name not in ("turns", "asked")} | {"headers": headers}


def _to_send_again(sent: SentCall) -> Json:
    """A key that the script chose stays with it."""
    request = essence(sent["request"])
    return request if "idempotency_key" in sent else request | {"headers": sent["request"]["headers"]}


def _asked(request: Json) -> list[Json]:
    headers = request["headers"].items()
    telling = sorted((name.lower(), value) for name, value in headers if not _SAYS_NOTHING.search(name))
    return [*HTTP.payload(request), *telling]


def _text_of(request: Json) -> str:
    return unquote(dump_json(_asked(request)))


def _without_digits(found: re.Match[str]) -> str:
    return found[0] if found[0].isalpha() else "\0"


def _meanings(text: str) -> Iterable[Json]:
    """A time counts in milliseconds or seconds since 1970."""
    if text.isdecimal():
        return [int(text)]
    with suppress(ValueError):
        seconds = datetime.fromisoformat(text).timestamp()
        return [round(seconds * 1000), seconds]
    return [text]


def _may_have_written(sent: SentCall) -> bool:
    if only_reads(sent["request"]):
        return False
    return sent.get("repeated") or "result" not in sent or HTTP.outcome(sent["request"], sent["result"]) != "refused"
