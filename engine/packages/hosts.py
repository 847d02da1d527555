"""Shares one host process among all workflows, and keeps one workflow's trouble from the others."""

import asyncio
from collections.abc import Callable
from typing import Self

from engine.model.budget import UNLIMITED, Budget
from engine.model.errors import HandedOver
from engine.packages.catalog import installed
from engine.packages.connected import ConnectedHosts
from engine.packages.process import HostChannel, HostLimits, HostProcess

_TICK_SECONDS = 0.1
_STALL_SECONDS = 2
_IDLE_SECONDS = 120  # starting again costs about two seconds, which a schedule of every minute should not pay
_OWN_IDLE_SECONDS = 5


class Hosts:
    """Shared by all executions; an asynchronous context manager. It starts nothing until a run needs it.

    A run's *owner* is its workflow. If the shared process stalls or ends, the owners whose runs may have been computing
    are isolated: each gets a process that counts against `budget` and has a low priority. If that one ends too, the
    owner's executions take turns in the next, so that the one at fault fails alone. Any other run just starts again,
    which costs little, because it is handed what the log holds.
    """

    def __init__(self, limits: HostLimits | None = None, timezone: str = "UTC", budget: Budget = UNLIMITED) -> None:
        self._limits = limits or HostLimits()
        self._timezone = timezone
        self._budget = budget
        self._processes: list[HostProcess] = []
        self._shared: HostProcess | None = None
        self._isolated: dict[str, asyncio.Lock] = {}  # by owner: its queue for a process
        self._taking_turns: set[str] = set()
        self._watcher: asyncio.Task[None] | None = None
        self._closed = False
        self.connected = ConnectedHosts(self._limits, timezone, budget)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        await self.connected.close()
        for process in self._processes:
            process.stop()
        await asyncio.gather(*(process.lifetime for process in self._processes))
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])

    async def open(self, owner: str, cause: str, on_change: Callable[[], None]) -> HostChannel:
        """Runs with the same `cause` may wait for each other, so they never take turns."""
        if owner not in self._isolated:
            if not self._shared or not _is_current(self._shared):
                self._shared = self._start()
            return self._shared.open(owner, cause, on_change)
        if (own := self._process_of(owner)) and cause in _causes(own):
            return own.open(owner, cause, on_change)
        async with self._isolated[owner]:
            while (own := self._process_of(owner)) and own.channels and owner in self._taking_turns:
                await own.emptied.wait()
            if not own:
                await self._budget.take(owner)
                own = self._start_for(owner)
            return own.open(owner, cause, on_change)

    def _process_of(self, owner: str) -> HostProcess | None:
        return next((each for each in self._processes if each.owner == owner and _is_current(each)), None)

    def _start(self) -> HostProcess:
        if self._closed:
            raise HandedOver  # the instance is going down, which is no failure of the node's
        self._processes.append(HostProcess(installed().trees, self._limits, self._timezone, self._on_end))
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        return self._processes[-1]

    def _start_for(self, owner: str) -> HostProcess:
        try:
            return self._assign(self._start(), owner)
        except HandedOver:
            self._budget.release(owner)
            raise

    def _assign(self, process: HostProcess, owner: str) -> HostProcess:
        """The owner has taken from the budget already."""
        process.owner = owner
        process.lifetime.add_done_callback(lambda _: self._budget.release(owner))
        return process

    def _on_end(self, process: HostProcess, why: str) -> None:
        if process.owner is None:
            self._isolate_suspects(process)
        elif len(_causes(process)) > 1:
            self._taking_turns.add(process.owner)
        else:
            process.fail_all(why)

    def _isolate_suspects(self, process: HostProcess) -> set[str]:
        channels = process.channels.values()
        suspects = {each.owner for each in channels if each.may_be_computing} or {each.owner for each in channels}
        for owner in suspects:
            self._isolated.setdefault(owner, asyncio.Lock())
        return suspects

    def _leave_stalled(self, process: HostProcess) -> None:
        """A sole suspect keeps the process, so that a long computation is not begun twice."""
        self._shared, suspects = None, self._isolate_suspects(process)
        if len(suspects) == 1 and self._budget.try_take(owner := suspects.pop()):
            self._assign(process, owner)
            for channel in [each for each in process.channels.values() if each.owner != owner]:
                channel.drop()
        else:
            process.stop()

    async def _watch(self) -> None:
        """Counts ticks rather than reading a clock, so that a stall of this process is not held against a node."""
        while self._processes:
            await asyncio.sleep(_TICK_SECONDS)
            self._processes = [process for process in self._processes if not process.lifetime.done()]
            for process in [each for each in self._processes if not each.stopped]:
                process.tick(_TICK_SECONDS)
                if not _is_current(process):
                    process.stop()
                elif not process.channels:
                    self._stop_if_unneeded(process)
                elif process.owner is None and process.silent_seconds > _STALL_SECONDS:
                    self._leave_stalled(process)

    def _stop_if_unneeded(self, process: HostProcess) -> None:
        if process.silent_seconds > _STALL_SECONDS:  # its run was cancelled, and only this interrupts it
            process.stop()
        elif process.idle_seconds > (_IDLE_SECONDS if process.owner is None else _OWN_IDLE_SECONDS):
            process.stop()
            if process.owner and not self._isolated[process.owner].locked():
                del self._isolated[process.owner]
                self._taking_turns.discard(process.owner)


def _is_current(process: HostProcess) -> bool:
    return not process.stopped and process.trees == installed().trees


def _causes(process: HostProcess) -> set[str]:
    return {channel.cause for channel in process.channels.values()}
