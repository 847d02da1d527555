"""What a durable function may do. Each of these is recorded, so that a replay gets the same answer."""

import asyncio
import functools
import random
import uuid
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple, overload

from pydantic import TypeAdapter

from onceward.annotations import adapter_for, annotation_of
from onceward.digests import carried_by
from onceward.errors import ChildFailed, ErrorRecord, FinalError, ReceiveTimeout, RetryAfter, StepFailed, record_of
from onceward.protocol import Kind, Message, Outcome
from onceward.run import Run
from onceward.steps import Step
from onceward.values import Duration, Json, decode, encode, key_text, seconds_in, storable

if TYPE_CHECKING:
    from onceward.app import Function

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")

_LONGEST_NAME = 200
_MAX_MESSAGE_BYTES = 2**20


class Context:
    """Outside its steps a function must be deterministic, and await nothing but its context and its own branches."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.execution_id = run.start["execution_id"]
        instant = run.start["scheduled_at"]
        self.scheduled_at = datetime.fromisoformat(instant) if instant else None  # if a schedule started it

    @overload
    async def step(
        self,
        name: str,
        function: Callable[[*_Arguments], Awaitable[_Result]],
        /,
        *args: *_Arguments,
        retries: int = ...,
        backoff: Duration = ...,
        max_backoff: Duration = ...,
        timeout: Duration | None = ...,
    ) -> _Result: ...
    @overload
    async def step(
        self,
        name: str,
        function: Callable[[*_Arguments], _Result],
        /,
        *args: *_Arguments,
        retries: int = ...,
        backoff: Duration = ...,
        max_backoff: Duration = ...,
        timeout: Duration | None = ...,
    ) -> _Result: ...
    async def step(
        self,
        name: str,
        function: Callable[..., Any],
        /,
        *args: *_Arguments,
        retries: int = 0,
        backoff: Duration = 1,
        max_backoff: Duration = 600,
        timeout: Duration | None = None,
    ) -> Any:
        """Calls a plain or an async function, and gives its recorded result as its return annotation describes it.

        A try that raises, or outlasts `timeout`, is followed by up to `retries` more. The pause before them starts at
        `backoff` and doubles. If the last one fails too, this raises `StepFailed`.
        """
        if not callable(function):
            raise TypeError(f'the step "{name}" needs a function and then its arguments, not the result of calling it')
        adapter = adapter_for(annotation_of(function, "return"))
        key = await self._key_for("step", name, [carried_by(function), args])
        keys: list[str] = []
        attempt = 0
        while True:
            attempt += 1
            keys.append(key if attempt == 1 else f"{key}/{attempt}")
            step = Step(name, self.execution_id, self._run.idempotency_key(key), attempt)
            pause = min(seconds_in(backoff) * 2 ** min(attempt - 1, 60), seconds_in(max_backoff))
            work = functools.partial(
                self._try, step, function, args, adapter, timeout, pause if attempt <= retries else None
            )
            outcome = await self._run.outcome_of({"key": keys[-1], "name": name, "kind": "step"}, work)
            if "error" not in outcome:
                return await self._decoded(name, outcome["result"], adapter)
            if "retry_in" not in (error := outcome["error"]):
                raise self._run.failed(StepFailed(name, error), keys)
            keys.append(f"{key}/pause{attempt}")
            await self._run.outcome_of({"type": "sleep", "key": keys[-1], "name": name, "seconds": error["retry_in"]})

    async def sleep(self, name: str, duration: Duration | datetime) -> None:
        """Waits for a time, or until a moment. The end that was first recorded stands."""
        if not isinstance(duration, datetime):
            await self._wait("sleep", name, None, seconds=seconds_in(duration))
        elif duration.utcoffset() is None:
            raise ValueError(f'the sleep "{name}" needs a datetime with a time zone')
        else:
            seconds_in(duration - self._run.now())  # which has a limit
            await self._wait("sleep", name, None, until=max(duration.timestamp(), 0))

    @overload
    async def receive(self, name: str, *, key: object = ..., timeout: Duration | None = ...) -> Any: ...
    @overload
    async def receive(
        self, name: str, *, key: object = ..., timeout: Duration | None = ..., as_type: type[_Result]
    ) -> _Result: ...
    async def receive(self, name: str, *, key: object = "", timeout: Duration | None = None, as_type: Any = Any) -> Any:
        """Takes one message with this name and key, and gives its data, or raises `ReceiveTimeout`."""
        seconds = None if timeout is None else seconds_in(timeout)
        step_key, outcome = await self._wait("receive", name, key_text(key), message_key=key_text(key), seconds=seconds)
        if "error" in outcome:
            raise self._run.failed(ReceiveTimeout(f'no message "{name}" came in time'), [step_key])
        return decode(outcome["result"], adapter_for(as_type, base64=False))

    async def send(self, name: str, data: object = None, *, key: object = "") -> None:
        """Sends a message exactly once. It is kept until an execution takes it, or it expires."""
        text = key_text(key)
        try:
            plain = encode(data, adapter_for(Any), _MAX_MESSAGE_BYTES - len(text.encode()))
        except ValueError as error:
            raise ValueError(f'the message "{name}" cannot be stored: {error}') from None
        await self._wait("send", name, [text, data], message_key=text, data=plain)

    @overload
    async def call(self, target: "Function[_Result]", input: object = ..., /) -> _Result: ...
    @overload
    async def call(self, target: str, input: object = ..., /) -> Any: ...
    async def call(self, target: "Function[Any] | str", input: object = None, /) -> Any:
        """Runs a function, or a workflow by its id, as a child execution. Raises `ChildFailed`.

        It gives a function's result, or the JSON of a workflow's last items as a list.
        """
        name, result = await self._child(target, input, awaited=True)
        return result if isinstance(target, str) else await self._decoded(name, result, target.signature.result)

    async def start(self, target: "Function[Any] | str", input: object = None, /) -> str:
        """Starts a child execution without waiting for it, and gives its id."""
        _, execution_id = await self._child(target, input, awaited=False)
        return str(execution_id)

    async def first(self, **branches: Awaitable[Any]) -> tuple[str, Any]:
        """The name and the result of the branch that ends first. The others are cancelled, and take no message."""
        tasks = {asyncio.ensure_future(branch): name for name, branch in branches.items()}
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        winner = next(task for task in tasks if task in done)
        return tasks[winner], winner.result()

    def label(self, **labels: str | float) -> None:
        """Gives the execution labels, by which operators find it."""
        self._run.label({storable(name): storable(str(value)) for name, value in labels.items()})

    async def now(self) -> datetime:
        return datetime.fromisoformat(await self._run.value("now()", self._run.now().isoformat()))

    async def random(self) -> float:
        """From 0 up to 1."""
        return float(await self._run.value("random()", random.random()))

    async def uuid(self) -> "uuid.UUID":
        return uuid.UUID(await self._run.value("uuid()", str(uuid.uuid4())))

    async def _child(self, target: "Function[Any] | str", input: object, awaited: bool) -> tuple[str, Json]:
        name = target if isinstance(target, str) else target.name
        limit = self._run.start["max_bytes"]
        try:
            plain = (
                encode(input, adapter_for(Any), limit)
                if isinstance(target, str)
                else target.signature.stored(input, limit)
            )
        except ValueError as error:
            raise ValueError(f'the input for "{name}" cannot be stored: {error}') from None
        key, outcome = await self._wait(
            "child", name, [input, awaited], input=plain, awaited=awaited, is_function=not isinstance(target, str)
        )
        if "error" in outcome:
            raise self._run.failed(ChildFailed(name, outcome["error"]), [key])
        return name, outcome["result"]

    async def _wait(self, kind: Kind, name: str, request: object, **terms: Json) -> tuple[str, Outcome]:
        key = await self._key_for(kind, name, request)
        message: Message = {"type": kind, "key": key, "name": name, **terms}
        return key, await self._run.outcome_of(message)

    async def _key_for(self, kind: Kind, name: str, request: object) -> str:
        if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            raise ValueError(f"a step's name must be 1 to {_LONGEST_NAME} printable characters, not {name!r:.100}")
        return await self._run.key_for(kind, name, request)

    async def _decoded(self, name: str, stored: Json, adapter: TypeAdapter[Any]) -> Any:
        try:
            return decode(stored, adapter)
        except ValueError as error:
            raise await self._run.mismatch(name, f"the recorded result does not fit its annotation ({error})") from None

    async def _try(
        self,
        step: Step,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        adapter: TypeAdapter[Any],
        timeout: Duration | None,
        pause: float | None,
    ) -> Outcome:
        """`pause` is None for the last try."""
        try:
            result = await self._run.call(step, function, args, None if timeout is None else seconds_in(timeout))
        except self._run.STEP_ERRORS as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            record = record_of(error)
            if pause is not None and not isinstance(error, FinalError):
                record["retry_in"] = error.seconds if isinstance(error, RetryAfter) else pause
            return {"error": record}
        try:
            return {"result": encode(result, adapter, self._run.start["max_bytes"])}
        except Exception as error:  # validators, serializers and generators are the user's code too
            return {"error": _unstorable(error)}


def _unstorable(error: Exception) -> ErrorRecord:
    record = record_of(error)
    message = f"its result cannot be stored: {record['message']}"
    return {"message": message} if isinstance(error, ValueError) else record | {"message": message}
