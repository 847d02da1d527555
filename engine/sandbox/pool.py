"""Shares a few processes among all requests, and keeps one workflow's trouble from the others."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Self

from engine.model.budget import UNLIMITED, Budget
from engine.model.errors import HandedOver, NodeError
from engine.model.values import MAX_NESTING, Json, is_large, pack_json, pack_large_json, unpack_json, unpack_large_json
from engine.sandbox.process import Answerer, Crashed, Displaced, Limits, Process, Request
from engine.threads import compute

_TICK_SECONDS = 0.05
_SLOW_SECONDS = 0.5
_ABANDONED_SECONDS = 0.1
_IDLE_SECONDS = 5
_IDLE_MEGABYTES = 75
# Once isolated owners have this many in all, none gets a second one, which would not find a free core.
_ENOUGH_PROCESSES = 4
_MAX_QUEUED = 64  # on an owner's process; if that gets stuck, they are all sent again
_MAX_OWNED_SECONDS = 30  # after which an owner's process takes no more requests, so that other owners get a turn


class Pool:
    """Shared by all executions; an asynchronous context manager.

    A request's *owner* is its workflow. All requests queue on one shared process. Once one has been there for half a
    second, the owner that kept the process busy is isolated: it keeps that process, and the others move to a new one.
    So however many of its requests are stuck, the others are held up only once. An isolated owner's processes count
    against `budget`, and run at a low priority. The shared one does not count, so it is always there.

    A request may be run more than once, so it must have no effect besides its result.
    """

    def __init__(
        self,
        script: str,
        limits: Limits,
        environment: Mapping[str, str],
        budget: Budget = UNLIMITED,
        *,
        keeps_one_idle: bool = False,
    ) -> None:
        self._new_process = functools.partial(Process, script, limits, environment)
        self._budget = budget
        self._keeps_one_idle = keeps_one_idle
        self._processes: list[Process] = []
        self._shared: Process | None = None
        self._isolated: dict[str, asyncio.Lock] = {}  # by owner: its queue for a process
        self._watcher: asyncio.Task[None] | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def run(
        self,
        request: Json,
        answer: Answerer,
        owner: str = "",
        on_delay: Callable[[float], None] = lambda _: None,
        *,
        is_small: bool = False,
    ) -> Json:
        """`on_delay` is told of seconds that the request, while it ran, has spent waiting for a core."""
        line = pack_json(request) if is_small or not is_large(request) else await compute(pack_large_json, request)
        submit = functools.partial(self._submit, line, Request(answer, owner, on_delay))
        try:
            result = await submit()
        except Crashed:
            result = await submit()
        try:
            return await compute(unpack_large_json, result) if is_large(result) else unpack_json(result)
        except RecursionError:
            raise NodeError(f"JavaScript gave a result nested more than {MAX_NESTING} levels deep") from None
        except ValueError:
            raise NodeError("JavaScript gave a result that is not JSON") from None

    async def close(self) -> None:
        self._closed = True
        for process in self._processes:
            process.stop(Displaced())
        await asyncio.gather(*(process.lifetime for process in self._processes))
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])

    async def _submit(self, line: bytes, request: Request) -> bytes:
        while True:
            if queue := self._isolated.get(request.owner):
                async with queue:
                    process = await self._own_process(request.owner)
            else:
                process = self._shared_process()
            with contextlib.suppress(Displaced):
                return await process.submit(line, request)

    def _shared_process(self) -> Process:
        if not self._shared or self._shared.stopped:
            self._shared = self._start()
        return self._shared

    async def _own_process(self, owner: str) -> Process:
        while own := [process for process in self._processes if process.owner == owner and not process.stopped]:
            responsive = [process for process in own if not (_is_stuck(process) or _is_retired(process))]
            if process := next((each for each in responsive if each.queued < _MAX_QUEUED), None):
                return process
            has_room = sum(each.owner is not None for each in self._processes) < _ENOUGH_PROCESSES
            if not responsive and has_room and self._budget.try_take(owner):
                return self._start_for(owner)
            await (responsive or own)[0].progress(_TICK_SECONDS)
        await self._budget.take(owner)
        return self._start_for(owner)

    def _start_for(self, owner: str) -> Process:
        try:
            return self._assign(self._start(), owner)
        except HandedOver:
            self._budget.release(owner)
            raise

    def _start(self) -> Process:
        if self._closed:
            raise HandedOver  # the host is going down, which is no failure of the node's
        self._processes.append(self._new_process())
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        return self._processes[-1]

    def _assign(self, process: Process, owner: str) -> Process:
        """The owner has taken from the budget already."""
        process.assign_to(owner)
        process.lifetime.add_done_callback(lambda _: self._budget.release(owner))
        return process

    async def _watch(self) -> None:
        """Counts ticks rather than reading a clock, so that a stall of this process is not held against a script."""
        while self._processes or self._isolated:
            await asyncio.sleep(_TICK_SECONDS)
            self._processes = [process for process in self._processes if not process.lifetime.done()]
            owners = {process.owner for process in self._processes}
            self._isolated = {
                owner: queue for owner, queue in self._isolated.items() if owner in owners or queue.locked()
            }
            for process in self._processes:
                process.tick(_TICK_SECONDS)
                if process.busy:
                    self._watch_busy(process)
                elif _is_retired(process) or (_has_just_gone_idle(process) and not self._keeps_idle(process)):
                    process.stop(Displaced())

    def _watch_busy(self, process: Process) -> None:
        if process.is_abandoned and process.quiet_seconds > _ABANDONED_SECONDS:
            process.stop(Displaced())  # the request was cancelled or has moved, and only this interrupts it
            return
        if process is self._shared and process.longest_wait > _SLOW_SECONDS:
            self._isolate(process, process.busiest_owner)
        if _is_stuck(process):
            process.displace_waiting()
        process.enforce_limits()

    def _isolate(self, process: Process, owner: str) -> None:
        self._shared = None
        self._isolated.setdefault(owner, asyncio.Lock())
        if self._budget.try_take(owner):
            self._assign(process, owner)
        else:
            process.stop(Displaced())

    def _keeps_idle(self, process: Process) -> bool:
        return self._keeps_one_idle and process is self._shared and process.resident_megabytes() <= _IDLE_MEGABYTES


def _has_just_gone_idle(process: Process) -> bool:
    return _IDLE_SECONDS < process.quiet_seconds <= _IDLE_SECONDS + 2 * _TICK_SECONDS


def _is_stuck(process: Process) -> bool:
    return process.ready and process.busy and process.quiet_seconds > _SLOW_SECONDS


def _is_retired(process: Process) -> bool:
    return process.owned_seconds > _MAX_OWNED_SECONDS
