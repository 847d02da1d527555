"""A script's HTTP calls, made through the log. Each is known by its number: the order in which it was asked for."""

import asyncio
import contextlib
from collections.abc import Sequence

from engine.context.calling import CallOptions
from engine.context.node_context import NodeContext
from engine.http import Request
from engine.model.errors import FatalError, OutcomeUnknown
from engine.model.values import Json
from engine.nodes.network.http_request import MAX_CALLS_IN_FLIGHT
from engine.nodes.transform.code.request import request_of
from engine.nodes.transform.code.slots import Placed, Slots, essence


class PathChanged(FatalError):
    def __init__(self, how: str) -> None:
        super().__init__(f"the script was run again after an interruption and took another path: {how}")


class Calls:
    def __init__(self, context: NodeContext, code: str) -> None:
        self._context = context
        self._attempt = context.attempt
        self._requests: list[Request] = []
        self._placed: list[Placed] = []
        self._slots = Slots(code, context.earlier_calls, self._attempt.calls, context.changed_writes)
        self._options = CallOptions(context.node.parameters.get("options") or {})
        self._turns_noted = 0
        self._turns_logged = 0
        self._delivered: set[int] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._finished = asyncio.Queue[int]()
        self._error: Exception | None = None
        self._winding_down = False

    @property
    def outstanding(self) -> bool:
        """Whether a result is yet to be handed to the script."""
        return len(self._delivered) < len(self._requests)

    def recorded_turns(self) -> list[dict[str, Json]]:
        """After a restart, the turns up to the one that asked for the last recorded call."""
        turns = [dict(turn) for sent in self._attempt.calls.values() for turn in sent["request"].get("turns", ())]
        self._turns_logged = len(turns)
        self._delivered = {turn["call"] for turn in turns if "call" in turn}
        for number in map(int, self._attempt.results):
            if number not in self._delivered:
                self._finished.put_nowait(number)
        return turns

    def follow(self, asked: Sequence[Json], count: int, turns: Sequence[dict[str, Json]]) -> None:
        """Starts the new calls. A replay asks for earlier ones again, and they must be the same as before."""
        if count < (before := max(len(self._requests), len(self._attempt.calls))):
            raise PathChanged(f"it made {count} calls where it had made {before}")
        for turn in turns[self._turns_noted :]:
            self._slots.note(turn.get("seen", {}))
        first_new, self._turns_noted = len(self._requests), len(turns)
        for number, options in asked:
            self._note(number, request_of(options))
        for number in range(first_new, len(self._requests)):
            if str(number) not in self._attempt.results:
                unlogged, self._turns_logged = turns[self._turns_logged :], len(turns)
                task = asyncio.create_task(self._call(number, unlogged))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    def result(self, number: int) -> Json:
        return self._attempt.results[str(number)]

    async def next_finished(self, seconds: float | None) -> int | None:
        """None if that time passes first."""
        number = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                number = await self._finished.get()
        if self._error:
            raise self._error
        if number is not None:
            self._check_outcome_known(self.result(number))
            self._delivered.add(number)
        return number

    async def finish(self) -> None:
        """Makes the calls that the script asked for but did not wait for."""
        while self.outstanding:
            await self.next_finished(None)

    async def wind_down(self) -> None:
        """Starts no more calls, and lets those in flight record their results."""
        self._winding_down = True
        if self._tasks:
            await asyncio.wait(self._tasks)
        if self._error:
            raise self._error
        for result in self._attempt.results.values():
            self._check_outcome_known(result)

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _note(self, number: int, request: Request) -> None:
        if number == len(self._requests):
            self._placed.append(self._slots.place(str(number), request))
            self._requests.append(request)
        sent = self._attempt.calls.get(str(number))
        before = sent["request"].get("asked", sent["request"]) if sent else self._requests[number]
        if essence(request) != essence(before):
            raise PathChanged(f"its call number {number + 1} is not the one that it made before")

    async def _call(self, number: int, turns: Sequence[Json]) -> None:
        slot, request, fingerprint = self._placed[number]
        if essence(request) != essence(self._requests[number]):
            request = {**request, "asked": self._requests[number]}  # a replay will ask for this again
        if turns:
            request = {**request, "turns": turns}
        async with self._room:
            if self._winding_down or self._error:
                return
            try:
                await self._context.call(
                    str(number),
                    request,
                    self._context.http.send,
                    slot=slot,
                    keyed=self._options.idempotency_key,
                    fail_if_unknown=self._options.fail_on_unknown_outcome,
                    fingerprint=fingerprint,
                )
            except Exception as error:
                # A fatal error may be known only here, and so must not be lost to a halt.
                self._error = self._error if isinstance(self._error, FatalError) else error
        self._finished.put_nowait(number)

    def _check_outcome_known(self, result: Json) -> None:
        if "error" in result and not result["unsent"] and self._options.fail_on_unknown_outcome:
            raise OutcomeUnknown(result["error"])
