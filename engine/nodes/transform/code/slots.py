"""Matches the HTTP calls of a retried script with those of its earlier tries. It does no I/O.

A slot is the name that one call keeps across tries. A call's position cannot serve as that name, since a list may have
grown in between. Nor can its bytes alone, since they may hold the time or a random value.
"""

import functools
import re
from collections import defaultdict, deque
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
_VOLATILE_HEADERS = re.compile(
    "^(accept|content-|user-agent)|auth|cookie|token|key|secret|sign|nonce|date|time|trace|request-id|correlation",
    re.IGNORECASE,
)
_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TIME_OR_UUID = re.compile(
    rf"{_UUID}|\d{{4}}-\d\d-\d\dT[\d:.]{{8,12}}(?:Z|[+-]\d\d:\d\d)|(?<!\d)\d{{10}}(?:\d{{3}})?(?!\d)"
)
# If the source matches a key, text in a request that matches the value may differ from one try to the next.
_VOLATILE_VALUES = {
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


class SlottedCall(NamedTuple):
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
        self._names_cover_headers = not any(map(str.isdecimal, [*earlier, *self._taken]))
        self._repeats: dict[str, int] = defaultdict(int)
        self._values_seen: set[Json] = set()
        self._volatile = _volatile_in(code)
        self._slots_by_digest: dict[str, deque[str]] = defaultdict(deque)  # of a request, or its fingerprint or outline
        for slot, sendings in earlier.items():
            for sent in sendings:
                outline = self._outline(sent["request"]) if _may_have_written(sent) else None
                for name in filter(None, (digest_of(_identity(sent["request"])), sent.get("fingerprint"), outline)):
                    self._slots_by_digest[name].append(slot)

    def observe(self, seen: Mapping[str, Json]) -> None:
        """Remembers the times and random UUIDs that the script read in a turn."""
        for milliseconds, _ in [*seen.get("start", ()), *seen.get("clock", ())]:
            self._values_seen.update((int(milliseconds), int(milliseconds // 1000), int(milliseconds // 1000) + 1))
        if random := seen.get("crypto"):
            self._values_seen.update(re.findall(_UUID, dump_json(random)))

    def assign(self, key: str, request: Json) -> SlottedCall:
        name = digest_of(_identity(request) if self._names_cover_headers else HTTP.payload(request))
        self._repeats[name] += 1
        if sent := self._recorded.get(key):
            return SlottedCall(sent.get("slot", key), sent["request"], sent.get("fingerprint"))
        fingerprint = self._fingerprint(request)
        if slot := self._take(digest_of(_identity(request))):
            return SlottedCall(slot, request, fingerprint)
        if slot := self._take(fingerprint) or self._take_similar(request):
            sent = next(filter(_may_have_written, reversed(self._earlier[slot])), None)
            return SlottedCall(slot, _to_send_again(sent) if sent else request, fingerprint)
        return SlottedCall(self._take_new(name), request, fingerprint)

    def _take_new(self, name: str) -> str:
        while (slot := f"{name}/{self._repeats[name]}") in self._taken or slot in self._earlier:
            self._repeats[name] += 1
        self._taken.add(slot)
        return slot

    def _take(self, name: str | None) -> str | None:
        slots = self._slots_by_digest.get(name) if name else None
        while slots:
            if (slot := slots.popleft()) not in self._taken:
                self._taken.add(slot)
                return slot
        return None

    def _take_similar(self, request: Json) -> str | None:
        """Only an operator can say whether it is the same write."""
        if not self._slots_by_digest or self._changed_writes == "send":
            return None
        if (slot := self._take(self._outline(request))) and self._changed_writes != "keep":
            raise MayBeRepeat
        return slot

    def _fingerprint(self, request: Json) -> str | None:
        """A digest of a write without the times and UUIDs that the script has read. None if it holds none."""
        if not self._volatile or only_reads(request):
            return None
        text = _text_of(request)
        masked = _TIME_OR_UUID.sub(lambda found: "\0" if self._was_seen(found[0]) else found[0], text)
        return None if masked == text else digest_of(["fingerprint", masked])

    def _was_seen(self, text: str) -> bool:
        return not self._values_seen.isdisjoint(_readings_of(text))

    def _outline(self, request: Json) -> str | None:
        """A digest of a write without anything that could be a time, a random value or the execution's id."""
        if not self._volatile or only_reads(request):
            return None
        return digest_of(["outline", self._volatile.sub(_without_digits, _text_of(request))])


@functools.lru_cache(maxsize=1024)
def _volatile_in(code: str) -> re.Pattern[str] | None:
    patterns = [pattern for mention, pattern in _VOLATILE_VALUES.items() if re.search(mention, code)]
    return re.compile("|".join(patterns)) if patterns else None


def without_metadata(request: Json) -> Json:
    """The request as the script made it, without what is added on its way into the log."""
    headers = {name: value for name, value in request["headers"].items() if name.lower() != KEY_HEADER.lower()}
    return {name: value for name, value in request.items() if name not in ("turns", "asked")} | {"headers": headers}


def _to_send_again(sent: SentCall) -> Json:
    """A key that the script chose stays with it."""
    request = without_metadata(sent["request"])
    return request if "idempotency_key" in sent else request | {"headers": sent["request"]["headers"]}


def _identity(request: Json) -> list[Json]:
    """The parts that make two requests the same one."""
    headers = request["headers"].items()
    stable = sorted((name.lower(), value) for name, value in headers if not _VOLATILE_HEADERS.search(name))
    return [*HTTP.payload(request), *stable]


def _text_of(request: Json) -> str:
    return unquote(dump_json(_identity(request)))


def _without_digits(found: re.Match[str]) -> str:
    return found[0] if found[0].isalpha() else "\0"


def _readings_of(text: str) -> Iterable[Json]:
    """The values that a text may have been made from. A time counts in milliseconds or seconds since 1970."""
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
