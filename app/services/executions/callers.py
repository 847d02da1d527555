"""Callers who wait on this instance for an execution's answer, whichever instance runs it."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine
from typing import Any, Self, TypeAlias

from app.services.executions.journal import execution_stream
from app.services.executions.relay import STREAMED, Relay, opened
from engine.history.derived import stream_key
from engine.history.events import ResponseSent, ResponseStreamed
from engine.history.live import Piece, Transcript
from engine.history.state import Execution
from engine.model.responses import Response, respond, respond_failed
from scheduler.budget import Budget
from scheduler.errors import BadBlob, Unavailable
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.wakeups import Wakeups
from scheduler.writes import Event

Part: TypeAlias = str | Response  # a chunk of a stream, or what ends the answer

_ANSWERED = "answered:"  # with an execution's id, a wake-up topic
_POLL_SECONDS = 0.5


class _Live:
    def __init__(self, key: bytes) -> None:
        self.key = key
        self.transcript = Transcript()
        self.changed = asyncio.Event()
        self.has_asked = False  # the log, for the next chunk


class Waiter:
    """One call, for as long as it is being served."""

    part: asyncio.Future[Part]
    since: float

    def __init__(self, callers: "Callers", until_gone: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._callers = callers
        self._until_gone = until_gone
        self._watch: asyncio.Task[None] | None = None
        self._holder: str | None = None
        self.execution_id = ""
        self.call: str | None = None  # as in `ResponseSent`
        self.from_log = False
        self.after_seq = 0
        self.loading: asyncio.Task[None] | None = None
        self.is_waiting = False
        self.live: _Live | None = None

    def __enter__(self) -> Self:
        self._callers.count += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._callers.count -= 1
        self._callers.remove(self)
        if self._watch:
            self._watch.cancel()
        if self._holder is not None:
            self._callers.budget.release(self._holder)

    def count_against(self, holder: str) -> bool:
        """In place of the one before. False if it has its share: nobody can wait for more, as waiting is the cost."""
        if holder != self._holder:
            if self._holder is not None:
                self._callers.budget.release(self._holder)
            self._holder = holder if self._callers.budget.try_take(holder) else None
        return self._holder is not None

    def charge(self, holder: str) -> None:
        """For one that was admitted as another call, and so cannot be refused."""
        self._holder = holder
        self._callers.budget.charge(holder)

    def expect(self, execution_id: str, call: str | None = None, *, from_log: bool = False) -> None:
        """Comes before the write that leads to the answer, unless that is read `from_log`: as a stream or a repeat."""
        self._callers.remove(self)
        self.execution_id, self.call, self.from_log, self.after_seq = execution_id, call, from_log, 0
        self.since, self.part = time.monotonic(), asyncio.get_running_loop().create_future()
        self.live = None
        self._callers.add(self)

    def expect_stream(self, execution_id: str, secret: str, call: str | None = None) -> None:
        """`expect`, for the call that a stream is made for. It also hears what nodes stream while they run."""
        self.expect(execution_id, call, from_log=True)
        self.live = _Live(stream_key(execution_id, secret, call))

    async def next_part(self) -> Part:
        """A chunk is fetched only when it is asked for, so a slow reader holds one at a time."""
        self.is_waiting = True
        if self.live:
            return await self._next_of(self.live)
        if self.from_log:
            self._callers.look_for_answers(self.execution_id)
        part = await self.part
        if isinstance(part, str):
            self.part = asyncio.get_running_loop().create_future()
        return part

    async def _next_of(self, live: _Live) -> Part:
        if not live.has_asked:
            live.has_asked = True
            self._callers.look_for_answers(self.execution_id)
        while not (lines := live.transcript.read()) and not self.part.done():
            live.changed.clear()
            await live.changed.wait()
        if lines:
            return lines.decode()
        if isinstance(part := self.part.result(), str):
            self.part, live.has_asked = asyncio.get_running_loop().create_future(), False
            return live.transcript.settle(part.encode(errors="backslashreplace")).decode()
        return part

    def hear(self, piece: Piece | None) -> None:
        if piece and self.live and self.live.transcript.hold(piece):
            self.live.changed.set()

    def give(self, part: Part) -> None:
        if not self.part.done():
            self.part.set_result(part)
            if self.live:
                self.live.changed.set()

    def dismiss(self) -> None:
        message = "The workflow has not answered in time. It goes on running."
        self.give(respond({"code": 504, "message": message, "executionId": self.execution_id}, 504))

    def dismiss_once_gone(self) -> None:
        """Costs a task, so it is left until the wait turns out to be long."""
        if self._watch is None and self.is_waiting:
            self._watch = asyncio.create_task(self._until_gone())
        elif self._watch and self._watch.done():
            self.dismiss()


class Callers:
    def __init__(self, log: Log, wakeups: Wakeups, timeout_seconds: float, budget: Budget) -> None:
        self.count = 0
        self.budget = budget
        self._log = log
        self._wakeups = wakeups
        self._relay = Relay(wakeups)
        self._timeout_seconds = timeout_seconds
        self._waiting: dict[str, set[Waiter]] = {}  # by execution
        self._hinted: set[str] = set()
        self._reader = Loop("answer reader", self._read_answers)
        self.loops = [self._reader, Loop("caller sweep", self._sweep)]
        wakeups.subscribe(self._on_wakeup)

    def add(self, waiter: Waiter) -> None:
        self._waiting.setdefault(waiter.execution_id, set()).add(waiter)

    def remove(self, waiter: Waiter) -> None:
        if waiters := self._waiting.get(waiter.execution_id):
            waiters.discard(waiter)
            if not waiters:
                del self._waiting[waiter.execution_id]

    def are_waiting_for(self, execution: Execution) -> bool:
        """Also if they wait for an execution that waits for this one."""
        above = execution.created.ancestry["awaited_by"] if execution.created.ancestry else ()
        return any(each in self._waiting for each in (execution.id, *above))

    def deliver(self, execution: Execution, sent: ResponseSent) -> None:
        """A lone caller on this instance costs no hint, unless a repeat of its call may be waiting elsewhere."""
        waiters = self._waiting.get(execution.id, ())
        at_hand = [waiter for waiter in waiters if waiter.call == sent.call and not waiter.from_log]
        for waiter in at_hand:
            waiter.give(sent.response)
        if not at_hand or len(waiters) > 1 or sent.call or execution.created.fingerprint:
            self.announce(execution)

    def deliver_live(self, execution: Execution, piece: Piece) -> None:
        call = execution.caller.get("call") if execution.caller else None
        for waiter in self._waiting.get(execution.id, ()):
            if waiter.live and waiter.call == call:
                waiter.hear(piece)
                return
        self._relay.send(execution, call, piece)

    def announce(self, execution: Execution) -> None:
        self._wakeups.send(_ANSWERED + execution.id)

    def look_for_answers(self, execution_id: str) -> None:
        self._hinted.add(execution_id)
        self._reader.wake()

    def dismiss_all(self) -> None:
        for waiters in self._waiting.values():
            for waiter in waiters:
                waiter.dismiss()

    def _on_wakeup(self, topic: str) -> None:
        if topic.startswith(_ANSWERED) and (execution_id := topic.removeprefix(_ANSWERED)) in self._waiting:
            self.look_for_answers(execution_id)
        elif topic.startswith(STREAMED):
            _, execution_id, sealed = topic.split(":")
            for waiter in self._waiting.get(execution_id, ()):
                waiter.hear(opened(sealed, waiter.live.key) if waiter.live else None)

    async def _sweep(self) -> float:
        """Stands in for lost hints. It needs no database, so no outage can make a caller hang."""
        now = time.monotonic()
        for execution_id, waiters in self._waiting.items():
            for waiter in waiters:
                if now - waiter.since >= self._timeout_seconds:
                    waiter.dismiss()
                elif now - waiter.since >= _POLL_SECONDS:
                    waiter.dismiss_once_gone()
                    self.look_for_answers(execution_id)
        return _POLL_SECONDS

    async def _read_answers(self) -> float:
        hinted, self._hinted = self._hinted, set()
        waiters = [each for execution_id in hinted for each in self._waiting.get(execution_id, ())]
        if waiters := [each for each in waiters if not (each.part.done() or each.loading)]:
            asked = [(execution_stream(each.execution_id), each.call, each.after_seq) for each in waiters]
            for row in await self._log.database.fetch("executions.answers", *zip(*asked, strict=True)):
                waiter = waiters[row["asker"] - 1]  # each in a task, so a slow blob store delays no other answer
                waiter.loading = asyncio.create_task(self._give_from(Event.of(row), waiter))
        return 3600

    async def _give_from(self, event: Event, waiter: Waiter) -> None:
        try:
            (event,) = await self._log.blobs.load([event])
            part = _part_of(event)
        except BadBlob as error:
            part = respond({"code": 500, "message": str(error)}, 500)
        except Unavailable:
            return  # the sweep asks again
        finally:
            waiter.loading = None
        waiter.after_seq = event.seq
        waiter.give(part)


def _part_of(event: Event) -> Part:
    field = {ResponseSent.TYPE: "response", ResponseStreamed.TYPE: "text"}.get(event.type)
    part: Part = json.loads(event.data)[field] if field else respond_failed()
    return part
