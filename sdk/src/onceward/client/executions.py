"""Starting, awaiting and cancelling executions, and sending them messages."""

import logging
import math
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from onceward.annotations import adapter_for
from onceward.app import Function
from onceward.client.calls import ANSWER_SECONDS, TROUBLE, Api, Call, Retries, cause_of, checked, segment
from onceward.client.errors import ApiError, ExecutionFailed, ResultTimeout
from onceward.values import Duration, Json, decode, encode, in_utc, key_text, seconds_in

_Result = TypeVar("_Result", default=Any)

_WAIT_SECONDS = 25  # in one request; proxies commonly give up after 30 or 60
_LAST_ANSWER_SECONDS = 2  # beyond the caller's timeout

_logger = logging.getLogger("onceward")


@dataclass(frozen=True)
class Execution(Generic[_Result]):
    """An execution's id, with the function whose annotation its result goes through."""

    id: str
    function: Function[_Result] | None = field(default=None, repr=False, compare=False)
    is_new: bool = field(default=False, compare=False)  # false if its key had started it before


@dataclass(frozen=True)
class Callback:
    """A POST to `url` when the execution ends, signed with the `crypto` credential of that name or id."""

    url: str
    signing_credential: str


def start(
    api: Api,
    target: Function[_Result] | str,
    input: object = None,
    /,
    *,
    key: str | int | uuid.UUID | None = None,
    at: datetime | None = None,
    after: Duration | None = None,
    callback: Callback | None = None,
) -> Call[Execution[_Result]]:
    """Starts a function, or a workflow by its id: now, `at` a moment or `after` a time. A `key` starts it once."""
    if key is not None and not key_text(key):
        raise ValueError("a key must not be empty")
    body: dict[str, Json] = {"input": input_for(target, input), "key": key_text(uuid.uuid4() if key is None else key)}
    if moment := moment_of(at, after):
        body["at"] = moment
    if callback:
        body["callback"] = {"url": callback.url, "signingCredentialId": callback.signing_credential}
    started = yield from api.ask(api.request("POST", f"/workflows/{segment(id_of(target))}/executions", body))
    return Execution(
        started["executionId"], None if isinstance(target, str) else target, key is None or started["isNew"]
    )


def result(api: Api, execution: Execution[_Result] | str, /, *, timeout: Duration | None = None) -> Call[_Result]:
    """Waits for the execution's end, through any outage. Raises `ExecutionFailed`, or `ResultTimeout`."""
    execution = _as_execution(execution)
    ending = yield from _ending_of(api, execution.id, math.inf if timeout is None else seconds_in(timeout))
    if "error" in ending:
        raise ExecutionFailed(execution.id, ending["status"], ending["error"])
    adapter = execution.function.signature.result if execution.function else adapter_for(Any)
    try:
        return cast(_Result, decode(ending["result"], adapter))
    except ValueError as error:
        raise ValueError(f"the result of execution {execution.id} does not fit its annotation: {error}") from None


def run(
    api: Api,
    target: Function[_Result] | str,
    input: object = None,
    /,
    *,
    key: str | int | uuid.UUID | None = None,
    timeout: Duration | None = None,
) -> Call[_Result]:
    """Starts a function or a workflow, and waits for its result."""
    execution = yield from start(api, target, input, key=key)
    return (yield from result(api, execution, timeout=timeout))


def cancel(api: Api, execution: Execution[Any] | str, /) -> Call[bool]:
    """False if it had already succeeded or failed."""
    path = f"/executions/{segment(_as_execution(execution).id)}"
    try:
        found = yield from api.ask(api.request("POST", f"{path}/stop"))
    except ApiError as error:
        if error.status != 409:
            raise
        found = yield from api.ask(api.request("GET", path))
    return found["status"] not in ("success", "error")


def send(
    api: Api, name: str, data: object = None, /, *, key: object = "", idempotency_key: str | None = None
) -> Call[str]:
    """Sends a message, and gives its id. Those with one `idempotency_key` count once."""
    once = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
    if not (once and once.isascii() and once.isprintable() and once == once.strip()):
        raise ValueError("an idempotency_key must be printable ASCII, with no space at either end")
    body = {"name": name, "key": key_text(key), "data": encode(data, adapter_for(Any))}
    sent = yield from api.ask(api.request("POST", "/messages", body, headers={"Idempotency-Key": once}))
    return str(sent["messageId"])


def id_of(target: Function[Any] | str) -> str:
    return target if isinstance(target, str) else target.name


def input_for(target: Function[Any] | str, input: object) -> Json:
    """Raises `BadInput` if the function would."""
    if isinstance(target, str):
        return encode(input, adapter_for(Any))
    target.signature.arguments(plain := target.signature.stored(input))
    return plain


def moment_of(at: datetime | None, after: Duration | None) -> str | None:
    if after is None:
        return in_utc(at).isoformat() if at else None
    if at:
        raise TypeError("give `at` or `after`, not both")
    return (datetime.now(UTC) + timedelta(seconds=seconds_in(after))).isoformat()


def _as_execution(given: Execution[_Result] | str) -> Execution[_Result]:
    return given if isinstance(given, Execution) else Execution(str(given))


def _ending_of(api: Api, execution_id: str, seconds: float) -> Call[Json]:
    retries, path = Retries(seconds), f"/executions/{segment(execution_id)}/result"
    trouble: Exception | None = None
    while True:
        left, was_down, trouble = retries.seconds_left, bool(trouble), None
        wait = {"wait": round(min(left, _WAIT_SECONDS), 3)}
        patience = min(left + _LAST_ANSWER_SECONDS, _WAIT_SECONDS + ANSWER_SECONDS)
        try:
            answer = checked((yield api.request("GET", path, params=wait, seconds=patience)))
            if answer.status_code != 202:
                return answer.json()
            retries.count = 0
        except TROUBLE as error:
            trouble = error
            if not was_down:
                _logger.warning("no answer from %s (%s); trying again", api.address.url, cause_of(error))
        # Also after a 202, which a server that is stopping gives at once.
        if (pause := retries.pause_after(trouble)) is None:
            raise ResultTimeout(f"execution {execution_id} gave no result within {seconds:g} s") from trouble
        yield pause
