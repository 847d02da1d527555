"""A script's HTTP calls, made through the log. Each is known by its number: the order in which it was asked for."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import cached_property

from engine.context.calling import CallOptions
from engine.context.node_context import NodeContext
from engine.http import Request
from engine.model.errors import FatalError, OutcomeUnknown
from engine.model.values import Json
from engine.nodes.network.http_request import MAX_CALLS_IN_FLIGHT
from engine.nodes.transform.code.request import request_of
from engine.nodes.transform.code.script import UserScript
from engine.nodes.transform.code.slots import Slots, SlottedCall, without_metadata


class PathChanged(FatalError):
    def __init__(self, how: str) -> None:
        super().__init__(f"the script was run again after an interruption and took another path: {how}")


class Calls:
    def __init__(self, context: NodeContext, script: UserScript) -> None:
        self._context = context
        self._requests: list[Request] = []
        self._slotted: list[SlottedCall] = []
        self._code = script.code
        self._options = CallOptions(script.options.json)  # as written, since this node evaluates no expression
        self._turns_observed = 0
        self._turns_logged = 0
        self._delivered: set[int] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._error: Exception | None = None
        self._draining = False

    # Most scripts make no call, and need none of these three.
    @cached_property
    def _slots(self) -> Slots:
        context = self._context
        return Slots(self._code, context.earlier_calls, context.own_calls, context.changed_writes)

    @cached_property
    def _in_flight_limit(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)

    @cached_property
    def _finished(self) -> asyncio.Queue[int]:
        return asyncio.Queue()

    @property
    def outstanding(self) -> bool:
        """Whether a result is yet to be handed to the script."""
        return len(self._delivered) < len(self._requests)

    def recorded_turns(self) -> list[dict[str, Json]]:
        """After a restart, the turns up to the one that asked for the last recorded call."""
        turns = [dict(turn) for sent in self._context.own_calls.values() for turn in sent["request"].get("turns", ())]
        self._turns_logged = len(turns)
        self._delivered = {turn["call"] for turn in turns if "call" in turn}
        for number in map(int, self._context.own_results):
            if number not in self._delivered:
                self._finished.put_nowait(number)
        return turns

    def follow(self, asked: Sequence[Json], count: int, turns: Sequence[dict[str, Json]]) -> None:
        """Starts the new calls. A replay asks for earlier ones again, and they must be the same as before."""
        if count < (before := max(len(self._requests), len(self._context.own_calls))):
            raise PathChanged(f"it made {count} calls where it had made {before}")
        if not asked:
            return
        for turn in turns[self._turns_observed :]:
            self._slots.observe(turn.get("seen", {}))
        first_new, self._turns_observed = len(self._requests), len(turns)
        for number, options in asked:
            self._register(number, request_of(options))
        for number in range(first_new, len(self._requests)):
            if str(number) not in self._context.own_results:
                unlogged, self._turns_logged = turns[self._turns_logged :], len(turns)
                task = asyncio.create_task(self._call(number, unlogged))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    def result(self, number: int) -> Json:
        return self._context.own_results[str(number)]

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

    async def drain(self) -> None:
        """Starts no more calls, and lets those in flight record their results."""
        self._draining = True
        if self._tasks:
            await asyncio.wait(self._tasks)
        if self._error:
            raise self._error
        for result in self._context.own_results.values():
            self._check_outcome_known(result)

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _register(self, number: int, request: Request) -> None:
        if number == len(self._requests):
            self._slotted.append(self._slots.assign(str(number), request))
            self._requests.append(request)
        sent = self._context.own_calls.get(str(number))
        before = sent["request"].get("asked", sent["request"]) if sent else self._requests[number]
        if without_metadata(request) != without_metadata(before):
            raise PathChanged(f"its call number {number + 1} is not the one that it made before")

    async def _call(self, number: int, turns: Sequence[Json]) -> None:
        slot, request, fingerprint = self._slotted[number]
        if without_metadata(request) != without_metadata(self._requests[number]):
            request = {**request, "asked": self._requests[number]}  # a replay will ask for this again
        if turns:
            request = {**request, "turns": turns}
        async with self._in_flight_limit:
            if self._draining or self._error:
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
                # Keep a fatal error: it may be recorded nowhere else, and a later error must not replace it.
                self._error = self._error if isinstance(self._error, FatalError) else error
        self._finished.put_nowait(number)

    def _check_outcome_known(self, result: Json) -> None:
        if "error" in result and not result["unsent"] and self._options.fail_on_unknown_outcome:
            raise OutcomeUnknown(result["error"])
