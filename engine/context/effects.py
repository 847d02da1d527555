"""Waits, and responses to a webhook's caller, which outlast a crash. Calls and sub-workflows build on this."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from functools import cached_property

from engine.context.recorder import Recorder
from engine.context.runtime import Journal, Runtime
from engine.history import events
from engine.history.live import Piece
from engine.history.state import Execution
from engine.model.errors import HandedOver, OutOfTime, Reason, Suspended
from engine.model.responses import Response, is_streaming, respond_with_last
from engine.model.values import Item

# As in n8n, a shorter wait keeps the execution running and its caller waiting.
LONG_WAIT_SECONDS = 65
_BRIEF_SECONDS = 1  # not worth leaving memory for


class Effects:
    """Each effect is written down before it happens. When a node runs again, what it already did is not redone."""

    def __init__(self, execution: Execution, recorder: Recorder, journal: Journal, runtime: Runtime) -> None:
        self.execution = execution
        self.recorder = recorder
        self.journal = journal
        self.limits = runtime.limits
        self.clock = runtime.clock
        self.observers = runtime.observers
        self.is_handing_over = False
        self._sleeps: set[asyncio.Timeout] = set()
        self._budget_waiters = 0
        self._budget_wait: asyncio.Timeout | None = None
        self.live = bytearray()  # what the try in progress has streamed
        self._live_run = 0

    @cached_property
    def changed(self) -> asyncio.Event:
        """Set by each signal, for a node that does its own waiting."""
        return asyncio.Event()

    @cached_property
    def _budget_queue(self) -> asyncio.Lock:
        return asyncio.Lock()

    def hand_over(self) -> None:
        """Lets calls in flight finish, ends waits, and starts no more of either."""
        self.is_handing_over = True
        self.wake()
        if self._budget_wait and not self._budget_wait.expired():
            self._budget_wait.reschedule(0)

    def wake(self) -> None:
        self.changed.set()
        for timer in self._sleeps:
            if not timer.expired():
                timer.reschedule(0)

    def check_may_go_on(self) -> None:
        if self.is_handing_over:
            raise HandedOver
        if self.execution.deadline is not None and self.clock.now() >= self.execution.deadline:
            raise OutOfTime

    async def wait_for_budget(
        self, take: Callable[[], Awaitable[None]], try_take: Callable[[], bool] = lambda: False
    ) -> None:
        """One request at a time, since a script's calls must be recorded in the order in which it made them.

        `try_take` spares it the queue if there is room.
        """
        self.check_may_go_on()
        if self._budget_waiters or not try_take():
            self._budget_waiters += 1
            try:
                await self._wait_in_turn(take)
            finally:
                self._budget_waiters -= 1

    async def _wait_in_turn(self, take: Callable[[], Awaitable[None]]) -> None:
        async with self._budget_queue:
            self.check_may_go_on()
            try:
                async with asyncio.timeout(None) as self._budget_wait:
                    await take()
            except TimeoutError:
                raise HandedOver from None
            finally:
                self._budget_wait = None

    async def wait(self, node: str, key: str, until: float) -> None:
        waits = self.execution.attempt.waits
        if key not in waits:
            self.recorder.record(events.WaitStarted(node, key, until))
        await self.pause(waits[key], "wait")

    async def pause(self, until: float, reason: Reason) -> None:
        """Waits for a moment that is already on record."""
        remaining = until - self.clock.now()
        if remaining >= LONG_WAIT_SECONDS:
            raise Suspended(until, reason)
        if remaining > 0:
            await self.sleep(until)

    async def sleep(self, until: float, is_over: Callable[[], bool] = lambda: False) -> None:
        """Holds no slot, and stays in memory unless that is short. `is_over` is asked again after each signal."""
        await self.recorder.commit()
        alarm = min(until, self.execution.deadline or until)
        async with nullcontext() if self._sleeps else self.journal.idle():  # an agent's tools may wait side by side
            while not is_over() and self.clock.now() < until:
                self.check_may_go_on()
                if self.journal.is_memory_short() and alarm - self.clock.now() > _BRIEF_SECONDS:
                    raise HandedOver(alarm)
                await self._sleep_until_woken(alarm)

    async def _sleep_until_woken(self, alarm: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timer:
                self._sleeps.add(timer)
                try:
                    await self.clock.sleep_until(alarm)
                finally:
                    self._sleeps.discard(timer)

    def respond(self, response: Response) -> None:
        """The first answer counts, and only if someone is waiting for a node to give it."""
        caller = self.execution.caller
        if caller and caller["mode"] == "responseNode":
            headers = caller.get("headers", {}) | response["headers"]
            self.recorder.record(events.ResponseSent({**response, "headers": headers}, caller.get("call")))
            self.recorder.commit_soon()

    def stream(self, text: str) -> None:
        """The node must end without pausing again, so that no crash comes between its chunk and its result."""
        if caller := self.execution.caller:
            self.recorder.record(events.ResponseStreamed(text, caller.get("call")))
            self.recorder.commit_soon()

    def stream_live(self, text: str) -> None:
        if text and is_streaming(self.execution.caller):
            data, offset = text.encode(errors="backslashreplace"), len(self.live)
            self.limits.check_output(offset + len(data))
            if not offset:
                self._live_run = secrets.randbits(64)
            self.live += data
            self.observers.send_live(self.execution, Piece(self.execution.chunks, self._live_run, offset, data))

    def settle_live(self) -> None:
        """Comes just before the node's outcome is recorded."""
        if self.live:
            self.stream(self.live.decode())
            self.live.clear()


def last_answer(execution: Execution, items: list[Item]) -> list[events.Event]:
    """For a caller who is still waiting when the execution ends or reaches a long Wait."""
    caller = execution.caller
    return [events.ResponseSent(respond_with_last(caller, items), caller.get("call"))] if caller else []
