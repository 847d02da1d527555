"""One run of a function, from its top to its end or to where the server stops it.

The function is handed one outcome at a time, in the order of the log, and goes as far as it can on each before it gets
the next. So branches that run side by side take the same turns in a replay as they did the first time. Nothing new
starts until no outcome is left to hand over, because the next one may cancel the branch that asked.
"""

import asyncio
import contextvars
import heapq
import uuid
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar, Protocol, TypeVar

from onceward.errors import BadInput, StepMismatch, record_of
from onceward.history import History
from onceward.loop import WorkerLoop, on_move
from onceward.protocol import Kind, Message, Outcome, Start
from onceward.steps import Step, run_step, running_step
from onceward.tracing import span_of
from onceward.values import Json

_Failure = TypeVar("_Failure", bound=Exception)

Work = Callable[[], Coroutine[Any, Any, Outcome]]

_QUIET_TURNS = 6  # in a loop that does not report moves, enough for an outcome to pass through two nested gathers
_MOST_TURNS = 10_000  # for a function that polls with `asyncio.sleep(0)`
_MISMATCH_GRACE_SECONDS = 1  # for a branch that awaits something other than its context
_SLOW_STEP_SECONDS = 0.25

_parked: list[asyncio.Future[None]] = []  # kept, because collecting such a task would set its loop going again


class Link(Protocol):
    """A run's way to the server, and to the steps that outlive a connection."""

    def send(self, message: Message) -> None: ...

    def perform(self, key: str, work: Work) -> asyncio.Task[Outcome]: ...


@dataclass(eq=False)
class _Request:
    message: Message
    work: Work | None  # None for a wait, which is the server's to end
    answer: asyncio.Future[Outcome]
    variables: contextvars.Context = field(default_factory=contextvars.copy_context)  # of the branch that asked
    task: asyncio.Task[Outcome] | None = None


class Run:
    STEP_ERRORS: ClassVar[tuple[type[BaseException], ...]] = (BaseException,)  # those that fail only their step

    def __init__(self, start: Start, link: Link) -> None:
        self.start = start
        self._link = link
        self._history = History(start["records"])
        self._open: dict[str, _Request] = {}
        self._unlaunched: list[_Request] = []
        self._ready: list[tuple[int, str, Outcome]] = []  # a heap, by place in the log
        self._doubts: list[tuple[str, asyncio.Future[int]]] = []  # each is told how many share its name
        self._failures: dict[BaseException, list[str]] = {}  # the keys of each failure's records
        self._unhandled: list[list[str]] = []  # those of the failures since the function last began anything
        self._working: set[str] = set()  # its own steps, until the server has recorded them
        self._waits: set[str] = set()
        self._labels: dict[str, str] = {}  # not sent yet
        self._seen = 0  # outcomes from the server
        self._moves = 0  # by the function
        self._stirred = asyncio.Event()
        self._is_pausing = self._is_over = False
        self._mismatch: StepMismatch | None = None
        self._refusals = 0

    async def to_end(self, body: Callable[[], Coroutine[Any, Any, Json]]) -> None:
        """Cancelling this drops the run, and leaves its steps to the link."""
        context = contextvars.copy_context()
        context.run(on_move.set, self._note_move)
        function = asyncio.create_task(body(), context=context)
        function.add_done_callback(lambda _: self._stir())
        try:
            await self._conduct(function)
            self._link.send(self._ending(function))
        finally:
            self._is_over = True
            for waiting in (
                function,
                *(each.answer for each in self._open.values()),
                *(each for _, each in self._doubts),
            ):
                waiting.cancel()

    def receive(self, key: str, outcome: Outcome) -> None:
        self._seen += 1
        self._working.discard(key)
        self._waits.discard(key)
        heapq.heappush(self._ready, (self._history.length + self._seen, key, outcome))
        self._stirred.set()

    def pause(self) -> None:
        self._is_pausing = True
        self._stir()

    @property
    def has_backlog(self) -> bool:
        """Whether it has outcomes to hand over, or requests to act on."""
        return bool(self._ready or self._unlaunched or self._doubts)

    # What follows is for the context. `onceward.testing` overrides the first two.

    def now(self) -> datetime:
        return datetime.now(UTC)

    async def call(self, step: Step, function: Callable[..., Any], args: tuple[Any, ...], timeout: float | None) -> Any:
        try:
            async with asyncio.timeout(timeout) as limit:
                with span_of(step, self.start["trace_headers"]):
                    return await run_step(step, function, *args)
        except TimeoutError as error:
            if limit.expired():
                raise TimeoutError(f"it took longer than {timeout:g} s") from error.__cause__
            raise

    async def value(self, name: str, fresh: Json) -> Json:
        """The one that was first recorded."""

        async def work() -> Outcome:
            return {"result": fresh}

        key = await self.key_for("value", name, None)
        return (await self.outcome_of({"key": key, "name": name, "kind": "value"}, work))["result"]

    async def key_for(self, kind: Kind, name: str, request: object) -> str:
        if step := running_step.get():
            raise RuntimeError(f'the step "{step.name}" uses the context, which only the function itself may do')
        if self._is_over:
            await self._turn_away()
        self._unhandled.clear()
        key, is_known = self._history.key_for(kind, name, request)
        if is_known or self.start["changed_writes"] == "send" or not self._history.has_unclaimed(name):
            return key
        self._doubts.append((name, verdict := asyncio.get_running_loop().create_future()))
        self._stir()
        rivals = await verdict  # another branch may yet ask for that record
        if not self._history.has_unclaimed(name):
            return key
        if not self.start["changed_writes"]:
            raise await self.mismatch(
                name, "the log holds it with other arguments, closure or object, or as another kind of step"
            )
        if rivals > 1:
            raise await self.mismatch(name, 'several run side by side, and "keep" cannot tell which record is whose')
        return self._history.claim_oldest(name)

    async def outcome_of(self, message: Message, work: Work | None = None) -> Outcome:
        if self._is_over:
            await self._turn_away()
        key = message["key"]
        request = self._open[key] = _Request(message, work, asyncio.get_running_loop().create_future())
        if recorded := self._history.outcome(key):
            heapq.heappush(self._ready, (recorded[0], key, recorded[1]))
        else:
            self._unlaunched.append(request)
        self._stir()
        try:
            return await request.answer
        except asyncio.CancelledError:
            self._withdraw(request)
            raise
        finally:
            del self._open[key]

    def label(self, labels: dict[str, str]) -> None:
        """They are sent once the replay has caught up, so that a label does not go through its old values again."""
        self._labels |= labels
        self._stir()

    def failed(self, failure: _Failure, keys: list[str]) -> _Failure:
        self._failures[failure] = keys
        self._unhandled.append(keys)
        return failure

    async def mismatch(self, name: str, why: str) -> StepMismatch:
        """Ends the run, which cancels the caller, so that no `except` in the function can go on from it."""
        self._mismatch = self._mismatch or StepMismatch(
            f'the step "{name}" does not match its record: {why}. Deploy code that asks for the same and retry, or '
            'retry with changedWrites set to "keep" to take the record, or to "send" to run the step anew'
        )
        self._stir()
        await asyncio.Event().wait()
        return self._mismatch

    def idempotency_key(self, key: str) -> str:
        return str(uuid.uuid5(uuid.UUID(self.start["seed"]), key))

    async def _turn_away(self) -> None:
        """For a `finally` block of a function that is being dropped. A loop that swallows this is left to wait."""
        self._refusals += 1
        if self._refusals > _MOST_TURNS:
            _parked.append(never := asyncio.get_running_loop().create_future())
            await never
        raise asyncio.CancelledError

    def _note_move(self) -> None:
        self._moves += 1

    def _stir(self) -> None:
        self._note_move()
        self._stirred.set()

    async def _conduct(self, function: asyncio.Task[Json]) -> None:
        while True:
            await self._settle(function)
            self._stirred.clear()
            is_ending = function.done() or self._is_pausing or self._mismatch
            if self._ready:
                self._hand_over(*heapq.heappop(self._ready)[1:])
                continue
            if self._labels:
                self._link.send({"type": "label", "labels": self._labels})
                self._labels = {}
            if is_ending and not self._working:
                return
            if self._doubts and not is_ending:
                await self._judge_doubts()
            else:
                if not is_ending:
                    self._launch()
                await self._stirred.wait()

    async def _settle(self, function: asyncio.Task[Json]) -> None:
        quiet, enough = 0, 1 if isinstance(asyncio.get_running_loop(), WorkerLoop) else _QUIET_TURNS
        for _ in range(_MOST_TURNS):
            if quiet > enough or function.done():
                return
            moves = self._moves
            await asyncio.sleep(0)
            quiet = quiet + 1 if moves == self._moves else 0

    def _hand_over(self, key: str, outcome: Outcome) -> None:
        if (request := self._open.get(key)) and not request.answer.done():
            request.answer.set_result(outcome)

    async def _judge_doubts(self) -> None:
        if not self.start["changed_writes"] and any(self._history.has_unclaimed(name) for name, _ in self._doubts):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), _MISMATCH_GRACE_SECONDS)
                return
        doubts, self._doubts = self._doubts, []
        rivals = Counter(name for name, _ in doubts)
        for name, verdict in doubts:
            if not verdict.done():
                verdict.set_result(rivals[name])

    def _launch(self) -> None:
        requests, self._unlaunched = self._unlaunched, []
        for request in requests:
            if request.answer.done():
                continue
            if request.work is None:
                self._waits.add(request.message["key"])
                self._link.send(request.message)
            else:
                self._perform(request, request.work)
        if self._waits:
            self._link.send({"type": "settled", "seen": self._seen, "busy": bool(self._working)})

    def _perform(self, request: _Request, work: Work) -> None:
        message, key = request.message, request.message["key"]
        self._working.add(key)
        slow = asyncio.get_running_loop().call_later(_SLOW_STEP_SECONDS, self._link.send, {**message, "type": "began"})

        def report(task: asyncio.Task[Outcome]) -> None:
            slow.cancel()
            if task.cancelled():
                self._working.discard(key)
                self._stir()
            elif not self._is_over:
                self._link.send({**message, "type": "finished", "outcome": task.result()})

        request.variables.run(on_move.set, None)
        request.task = request.variables.run(self._link.perform, key, work)
        request.task.add_done_callback(report)

    def _withdraw(self, request: _Request) -> None:
        if self._is_over:
            return
        if request.task:
            request.task.cancel()
        elif (key := request.message["key"]) in self._waits:
            self._waits.remove(key)
            self._link.send({"type": "withdraw", "key": key})
        self._stir()

    def _ending(self, function: asyncio.Task[Json]) -> Message:
        if self._mismatch:
            return {"type": "failed", "error": {"message": str(self._mismatch)}, "reopen": []}
        if not function.done():
            return {"type": "released"}
        error = RuntimeError("the function was cancelled from within") if function.cancelled() else function.exception()
        if error is None:
            return {"type": "returned", "result": function.result()}
        if isinstance(error, BadInput):
            return {"type": "failed", "error": {"message": str(error)}, "reopen": [], "bad_input": True}
        chain = _ids_in_chain_of(error)
        # A retry runs these steps again. A failure that the function went on from stands, since later steps rest on it.
        causes = (keys for failure, keys in self._failures.items() if id(failure) in chain)
        reopen = sorted({key for keys in (*causes, *self._unhandled) for key in keys})
        return {"type": "failed", "error": record_of(error), "reopen": reopen}


def _ids_in_chain_of(error: BaseException) -> set[int]:
    """The error, and all that led to it."""
    seen, errors = set(), [error]
    while errors:
        if id(error := errors.pop()) not in seen:
            seen.add(id(error))
            errors += filter(None, (error.__cause__, error.__context__))
            errors += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return seen
