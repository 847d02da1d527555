"""Takes remote code to its end, on whichever workers there are.

The code asks for each effect by a key, and hears of its outcome once that is committed. Code that only waits is
stopped, so that it holds nothing, and is run again from the top when something has come about.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from engine import protocol
from engine.context.asks import Answer, Asks, refuse
from engine.context.node_context import NodeContext
from engine.context.steps import Steps
from engine.context.workers import Channel
from engine.model.errors import NodeError, Suspended
from engine.model.messages import Message
from engine.model.values import Json
from engine.nodes.remote.waits import Ended, Waits

# Waiting code is kept for somewhat longer than a replay would take, so a short wait never costs a long replay.
_KEPT_SECONDS, _KEPT_SECONDS_PER_STEP, _KEPT_AT_MOST = 0.2, 0.001, 10.0


class _Lost(NamedTuple):
    worker: str
    was_dropped: bool


async def run_remotely(
    context: NodeContext,
    open_channel: Callable[[], Awaitable[Channel]],
    start: dict[str, Json],
    before_long_wait: Callable[[], None] | None = None,
    new_answer: Callable[[], Answer] = lambda: refuse,
) -> protocol.Returned | protocol.Failed:
    """`new_answer` is called for each run of the code, since that asks for everything anew."""
    steps = context.steps
    while True:
        channel = await open_channel()
        signals = steps.signal_count
        try:
            async with Asks(new_answer(), channel, context.changed.set) as asks:
                ending = await _Conversation(context, steps, channel, asks).hold(start)
        except Suspended:
            if steps.signal_count == signals:
                raise
            continue  # what one ask waits for may have come about while the others ended
        finally:
            channel.close()
        match ending:
            case protocol.Failed():
                steps.stop_receiving()
                steps.reopen(ending.reopen)
                return ending
            case protocol.Returned():
                steps.stop_receiving()
                return ending
            case Waits():
                await steps.rest(ending.soonest, ending.reason, before_long_wait)
            case _Lost(worker, was_dropped):
                lost = 1 if was_dropped else steps.note_lost_worker(worker)
                if lost >= protocol.MOST_WORKERS_LOST:
                    raise NodeError(f"{lost} workers in a row went away while they ran it, and none finished a step")
                await steps.rest(context.now() + min(2 ** (lost - 1) - 1, 60), "retry")


class _Conversation:
    """One run of the code, on one worker."""

    def __init__(self, context: NodeContext, steps: Steps, channel: Channel, asks: Asks) -> None:
        self._context = context
        self._steps = steps
        self._channel = channel
        self._asks = asks
        self._waits = Waits(context, steps)
        self._ended: list[Ended] = []  # recorded, and not yet told
        self._told = 0
        self._settled: protocol.Settled | None = None  # since the last outcome
        self._idle_since = 0.0
        self._replayed = 0
        self._is_pausing = False

    async def hold(self, start: dict[str, Json]) -> protocol.Ending | Waits | _Lost:
        channel, records = self._channel, list(self._steps.records.values())
        self._replayed = len(records)
        await self._confirm_ownership()
        channel.send({"type": "start", **start, "seed": self._steps.seed, "records": records})
        while True:
            self._context.changed.clear()
            while channel.inbox:
                if isinstance(message := channel.inbox.popleft(), protocol.Ending):
                    return message
                await self._take(message)
            self._ended += self._asks.end_some()
            if self._settled and not self._ended:
                self._ended += await self._waits.end_some()
            if self._ended:
                await self._tell()
            elif self._context.changed.is_set():
                continue
            elif channel.is_broken:
                return _Lost(channel.worker, channel.was_dropped)
            elif self._should_stop():
                return self._waits
            else:
                await self._wait_for_change()

    async def _take(self, message: object) -> None:
        match message:
            case protocol.Began():
                self._steps.start(message.key, message.name, message.kind)
            case protocol.Finished() if not self._steps.is_finished(message.key):
                self._steps.finish(message.key, message.name, message.kind, message.outcome)
                self._ended.append((message.key, message.outcome))
            case protocol.Sleep() | protocol.Receive() | protocol.Child() if not self._steps.is_finished(message.key):
                self._settled = None
                await self._waits.add(message)
            case protocol.Send() if not self._steps.is_finished(message.key):
                await self._steps.send(message.key, Message.of(message.name, message.message_key, message.data))
                self._ended.append((message.key, {"result": None}))
            case protocol.Ask():
                self._asks.add(message)
            case protocol.Withdraw():
                self._waits.withdraw(message.key)
                self._asks.withdraw(message.key)
            case protocol.Label():
                self._context.label_now(message.labels)
            case protocol.Settled() if message.seen == self._told:
                self._settled, self._idle_since = message, self._context.now()

    async def _tell(self) -> None:
        await self._steps.commit()
        await self._confirm_ownership()
        for key, outcome in self._ended:
            self._channel.send({"type": "outcome", "key": key, "outcome": outcome})
        self._told += len(self._ended)
        self._ended, self._settled = [], None

    async def _confirm_ownership(self) -> None:
        """What the code hears lets it begin a step, which a later owner of the execution may have finished."""
        await self._context.http.guard.confirm_ownership()

    def _kept_until(self) -> float | None:
        if self._settled is None or self._settled.busy:
            return None
        seconds = _KEPT_SECONDS + _KEPT_SECONDS_PER_STEP * (self._replayed + self._told)
        return self._idle_since + min(seconds, _KEPT_AT_MOST)

    def _should_stop(self) -> bool:
        if (kept_until := self._kept_until()) is None:
            return False
        may_end_by_then = self._waits.may_end_early or (self._waits.soonest or kept_until) <= kept_until
        return self._context.now() >= kept_until or not may_end_by_then

    async def _wait_for_change(self) -> None:
        if self._context.is_handing_over and not self._is_pausing:
            self._is_pausing = True
            self._channel.send({"type": "pause"})
        self._steps.commit_soon()
        changed, moments = self._context.changed, (self._kept_until(), self._waits.soonest if self._settled else None)
        until = min(filter(None, moments), default=None)
        timer = until and asyncio.get_running_loop().call_later(until - self._context.now(), changed.set)
        try:
            await changed.wait()
        finally:
            if timer:
                timer.cancel()
