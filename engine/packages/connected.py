"""Processes for nodes that open sockets. Each serves one workflow, reaches one server, and has one run at a time."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from engine.model.budget import Budget
from engine.model.errors import HandedOver
from engine.packages.catalog import installed
from engine.packages.process import HostLimits, HostProcess, Reach

_TICK_SECONDS = 0.1
_IDLE_SECONDS = 70  # starting again costs about two seconds, which a schedule of every minute should not pay
_MOST_IDLE = 4
_MOST_ALIKE = 4  # for one workflow and one server
_PATIENCE_SECONDS = 2  # for which a run waits for a busy process, before another is started
_TURN_SECONDS = 10  # after which a busy process makes room for a workflow that has none


class ConnectedHosts:
    """Each process counts against `budget`."""

    def __init__(self, limits: HostLimits, timezone: str, budget: Budget) -> None:
        self._limits = limits
        self._timezone = timezone
        self._budget = budget
        self._began: dict[HostProcess, float] = {}  # until it has ended
        self._idle: list[HostProcess] = []  # the longest idle first
        self._queues = WeakValueDictionary[tuple[str, Reach], asyncio.Lock]()
        self._changed = asyncio.Event()
        self._lacking = 0  # how many wait for their first process
        self._watcher: asyncio.Task[None] | None = None
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        for process in self._began:
            process.stop()
        await asyncio.gather(*(process.lifetime for process in self._began), *filter(None, [self._watcher]))

    async def take(self, owner: str, reach: Reach) -> HostProcess:
        """The caller has it to itself until `give_back`."""
        patient_until = time.monotonic() + _PATIENCE_SECONDS
        async with self._queues.setdefault((owner, reach), asyncio.Lock()):
            while alike := self._living(lambda each: (each.owner, each.reach) == (owner, reach)):
                if idle := next((each for each in alike if each in self._idle), None):
                    self._idle.remove(idle)
                    return idle
                may_grow = time.monotonic() > patient_until and len(alike) < _MOST_ALIKE and not self._lacking
                if may_grow and self._budget.try_take(owner):
                    return self._start(owner, reach)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _TICK_SECONDS)
            await self._take_from_budget(owner)
            return self._start(owner, reach)

    def give_back(self, process: HostProcess, *, is_clean: bool) -> None:
        """After a failure or a cancellation its drivers may still be at work, and only its end stops them."""
        has_had_its_turn = self._lacking and time.monotonic() - self._began.get(process, 0) > _TURN_SECONDS
        if is_clean and not has_had_its_turn:
            self._idle.append(process)
        else:
            process.stop()
        self._announce()

    async def _take_from_budget(self, owner: str) -> None:
        if not self._budget.try_take(owner):
            self._lacking += 1
            try:
                await self._budget.take(owner)
            finally:
                self._lacking -= 1

    def _start(self, owner: str, reach: Reach) -> HostProcess:
        if self._closed:
            self._budget.release(owner)
            raise HandedOver  # the instance is going down, which is no failure of the node's
        process = HostProcess(installed().trees, self._limits, self._timezone, HostProcess.fail_all, reach)
        process.owner, self._began[process] = owner, time.monotonic()
        process.lifetime.add_done_callback(lambda _: self._forget(process, owner))
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        return process

    def _forget(self, process: HostProcess, owner: str) -> None:
        del self._began[process]
        self._budget.release(owner)
        self._announce()

    def _living(self, is_wanted: Callable[[HostProcess], bool] = bool) -> list[HostProcess]:
        return [each for each in self._began if not each.stopped and is_wanted(each)]

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def _watch(self) -> None:
        while self._began:
            await asyncio.sleep(_TICK_SECONDS)
            for process in self._living():
                process.tick(_TICK_SECONDS)
            surplus = self._idle[: 1 if self._lacking else -_MOST_IDLE]
            for process in self._idle:
                if process in surplus or process.idle_seconds > _IDLE_SECONDS or process.trees != installed().trees:
                    process.stop()
            self._idle = [each for each in self._idle if not each.stopped]
