"""A script's HTTP calls, made through the log. Each is known by its number: the order in which it was asked for."""

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import Sequence

from engine.calls import HTTP, KEY_HEADER, digest_of
from engine.context import NodeContext
from engine.errors import FatalError, OutcomeUnknown
from engine.http import Request
from engine.nodes.code.request import request_of
from engine.nodes.http_request import MAX_CALLS_IN_FLIGHT
from engine.values import Json

# Headers that can differ between two sendings of one request. Any other, such as an account's id, makes it another.
_SAYS_NOTHING = re.compile(
    "^(accept|content-|user-agent)|auth|cookie|token|key|secret|sign|nonce|date|time|trace|request-id|correlation",
    re.IGNORECASE,
)


class PathChanged(FatalError):
    def __init__(self, how: str) -> None:
        super().__init__(f"the script was run again after an interruption and took another path: {how}")


class Calls:
    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._attempt = context.attempt
        self._requests: list[Request] = []
        self._slots: list[str] = []
        self._keyed = bool((context.node.parameters.get("options") or {}).get("idempotencyKey", True))
        # Release 0.1.0 logged no slots, and its keys must come out the same.
        logged = [*context.earlier_slots, *(sent.get("slot", key) for key, sent in self._attempt.calls.items())]
        self._tells_by_headers = not any(map(str.isdecimal, logged))
        self._repeats = Counter[str]()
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
        first_new = len(self._requests)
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
            self._requests.append(request)
            self._slots.append(self._slot_of(request))
        sent = self._attempt.calls.get(str(number))
        if _essence(request) != _essence(sent["request"] if sent else self._requests[number]):
            raise PathChanged(f"its call number {number + 1} is not the one that it made before")

    def _slot_of(self, request: Request) -> str:
        """It follows what is asked and not the call's number, which may be another on the node's next try."""
        headers = request["headers"].items() if self._tells_by_headers else ()
        telling = sorted((name.lower(), value) for name, value in headers if not _SAYS_NOTHING.search(name))
        digest = digest_of([*HTTP.payload(request), *telling])
        self._repeats[digest] += 1
        return f"{digest}/{self._repeats[digest]}"

    async def _call(self, number: int, turns: Sequence[Json]) -> None:
        request = {**self._requests[number], "turns": turns} if turns else self._requests[number]
        async with self._room:
            if self._winding_down or self._error:
                return
            try:
                await self._context.call(
                    str(number),
                    request,
                    self._context.http.send,
                    slot=self._slots[number],
                    keyed=self._keyed,
                    fingerprint=None,
                )
            except Exception as error:
                # A fatal error may be known only here, and so must not be lost to a halt.
                self._error = self._error if isinstance(self._error, FatalError) else error
        self._finished.put_nowait(number)

    def _check_outcome_known(self, result: Json) -> None:
        if "error" in result and not result["unsent"] and self._context.node.fails_on_unknown_outcome:
            raise OutcomeUnknown(result["error"])


def _essence(request: Json) -> Json:
    """Without what is added here."""
    headers = {name: value for name, value in request["headers"].items() if name.lower() != KEY_HEADER.lower()}
    return {**request, "turns": None, "headers": headers}
