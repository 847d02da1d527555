"""What to do about an outside call, given what earlier tries and executions did about it."""

import hashlib
from collections.abc import Awaitable, Callable, Container, Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from engine.history.events import ChangedWrites, SentCall
from engine.history.model_calls import Usage
from engine.model.errors import NodeError
from engine.model.values import Json, dump_json

KEY_HEADER = "Idempotency-Key"

Outcome = Literal[
    "written",  # it succeeded and changed something, so it is never sent again
    "read",  # it succeeded, and is harmless to send again
    "refused",  # it certainly had no effect
    "unknown",
]
Send: TypeAlias = Callable[[Json], Awaitable[Json]]
# From a request and its last checkpoint to its result, or to "refused" or "unknown" if it has none.
Recover: TypeAlias = Callable[[Json, Json], Awaitable[Json]]


class CallProtocol(NamedTuple):
    outcome: Callable[[Json, Json], Outcome]  # of a request and its result
    payload: Callable[[Json], Json]  # the part of a request that says what is asked for
    usage: Callable[[Json, Json], Usage] | None = None  # of a model, from a request and its result, if any


def only_reads(request: Json) -> bool:
    return request.get("method") in ("GET", "HEAD")


def _http_outcome(request: Json, result: Json) -> Outcome:
    if "error" in result:
        return "refused" if result["unsent"] else "unknown"
    if 200 <= result["status"] < 300:
        return "read" if only_reads(request) else "written"
    # 409 is also how a service says that it is still at work on this key, and a redirect may follow a write.
    is_refusal = 400 <= result["status"] < 500 and result["status"] != 409 and "url" not in result
    return "refused" if is_refusal else "unknown"


def outcome_of_write(_request: Json, result: Json) -> Outcome:
    """For a protocol whose result is an `error` or else a success."""
    return "written" if "error" not in result else "refused" if result["unsent"] else "unknown"


HTTP = CallProtocol(_http_outcome, lambda request: [request.get(part) for part in ("method", "url", "body", "base64")])


class Call(Struct, frozen=True):
    key: str  # tells it from the other calls of this try
    slot: str  # matches it with the same call of an earlier try
    request: Json
    send: Send
    protocol: CallProtocol
    fingerprint: str | None  # of what stays the same, if the request changes with the clock or by chance
    recover: Recover | None
    keyed: bool  # it is to carry an idempotency key
    fail_if_unknown: bool = False  # rather than send it again, if its process stopped and nobody knows its outcome
    within: str | None = None  # the key of the tool that makes it

    def is_same_as(self, sent: SentCall) -> bool:
        if self.protocol.payload(self.request) == self.protocol.payload(sent["request"]):
            return True
        return self.fingerprint is not None and sent.get("fingerprint", self.fingerprint) == self.fingerprint

    def outcome_of(self, sent: SentCall) -> Outcome:
        return self.protocol.outcome(sent["request"], sent["result"]) if "result" in sent else "unknown"


class Reuse(Struct, frozen=True):
    sent: SentCall


class Sending(Struct, frozen=True):
    request: Json
    idempotency_key: str | None


class ChangedWrite(NodeError):
    def __init__(self) -> None:
        super().__init__(
            "an earlier try has already taken effect for this item, with another request; retry with changedWrites "
            'set to "keep" to go on from that, or to "send" to send the new request as well'
        )


def plan(
    call: Call,
    earlier: Sequence[SentCall],
    new_key: Callable[[], str],
    changed_writes: ChangedWrites | None = None,
    worth_retrying: Container[int] | None = None,
) -> Reuse | Sending:
    """Whether to send the call, and with which key. `earlier` is what earlier tries sent in its slot, oldest first."""
    written = [sent for sent in earlier if call.outcome_of(sent) == "written"]
    if kept := [sent for sent in written if changed_writes == "keep" or call.is_same_as(sent)]:
        return Reuse(kept[-1])
    if written and changed_writes != "send":
        raise ChangedWrite
    if earlier and call.is_same_as(last := earlier[-1]):
        status = last["result"].get("status", 0) if "result" in last else 0
        if worth_retrying is not None and status >= 300 and status not in worth_retrying:
            return Reuse(last)
        if call.keyed and _keeps_its_key(call, earlier):
            if call.protocol.payload(call.request) == call.protocol.payload(last["request"]):
                return _with_key(call.request, last["idempotency_key"])
            if not only_reads(call.request):  # the key stands for those bytes, whatever the time is now
                return Sending(last["request"], last["idempotency_key"])
    return _with_key(call.request, new_key()) if call.keyed else Sending(call.request, None)


def _keeps_its_key(call: Call, earlier: Sequence[SentCall]) -> bool:
    """A service may answer a known key with its stored refusal, so a key is kept only if it may have had an effect."""
    key = earlier[-1].get("idempotency_key")
    if key is None or earlier[-1].get("released"):
        return False
    under_it = (sent for sent in earlier if sent.get("idempotency_key") == key)
    return any(sent.get("repeated") or call.outcome_of(sent) != "refused" for sent in under_it)


def _with_key(request: Json, key: str) -> Sending:
    return Sending({**request, "headers": {**request["headers"], KEY_HEADER: key}}, key)


def has_own_key(request: Json) -> bool:
    return any(name.lower() == KEY_HEADER.lower() for name in request.get("headers", ()))


def digest_of(value: Json) -> str:
    return hashlib.sha256(dump_json(value).encode()).hexdigest()
