"""Shares a few processes among all requests, and keeps one request's trouble from the others."""

import asyncio
import contextlib
import functools
from collections.abc import Mapping

from engine.model.errors import HandedOver, NodeError
from engine.model.values import MAX_NESTING, Json, pack_json, unpack_json
from engine.sandbox.process import Answerer, Crashed, Displaced, Limits, Process

_MAX_PROCESSES = 4
_TICK_SECONDS = 0.05
_SLOW_SECONDS = 0.5
_IDLE_SECONDS = 5
_IDLE_MEGABYTES = 75


class Pool:
    """Requests queue on one process. Another starts only while a request is slow, and stops again when idle.

    A request may be run more than once, so it must have no effect besides its result.
    """

    def __init__(self, script: str, limits: Limits, environment: Mapping[str, str]) -> None:
        self._start = functools.partial(Process, script, limits, environment)
        self._processes: list[Process] = []
        self._watcher: asyncio.Task[None] | None = None
        self._closed = False

    async def run(self, request: Json, answer: Answerer, owner: str = "") -> Json:
        line = pack_json(request)
        try:
            result = await self._submit(line, answer, owner)
        except Crashed:
            result = await self._submit(line, answer, owner)
        try:
            return unpack_json(result)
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

    async def _submit(self, line: bytes, answer: Answerer, owner: str) -> bytes:
        while not self._closed:
            if process := self._available(owner):
                with contextlib.suppress(Displaced):
                    return await process.submit(line, answer, owner)
            else:
                await asyncio.sleep(_TICK_SECONDS)
        raise HandedOver  # the host is going down, which is no failure of the node's

    def _available(self, owner: str) -> Process | None:
        for process in self._processes:
            if not process.stopped and not is_slow(process):
                return process
        return self._add_process() if len(self._processes) < _MAX_PROCESSES else None

    def _add_process(self) -> Process:
        self._processes.append(self._start())
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        return self._processes[-1]

    async def _watch(self) -> None:
        """Counts ticks rather than reading a clock, so that a stall of this process is not held against a script."""
        while self._processes:
            await asyncio.sleep(_TICK_SECONDS)
            self._processes = [process for process in self._processes if not process.lifetime.done()]
            for position, process in enumerate(self._processes):
                process.quiet_seconds += _TICK_SECONDS
                if is_slow(process):
                    process.displace_waiting()
                if process.busy:
                    process.enforce_limits()
                elif _has_just_gone_idle(process) and not self._keeps_idle(position, process):
                    process.stop(Displaced())
            self._after_tick()

    def _keeps_idle(self, position: int, process: Process) -> bool:
        return not position and process.resident_megabytes() <= _IDLE_MEGABYTES

    def _after_tick(self) -> None:
        pass


def _has_just_gone_idle(process: Process) -> bool:
    return _IDLE_SECONDS < process.quiet_seconds <= _IDLE_SECONDS + 2 * _TICK_SECONDS


def is_slow(process: Process) -> bool:
    return process.ready and process.busy and process.quiet_seconds > _SLOW_SECONDS
