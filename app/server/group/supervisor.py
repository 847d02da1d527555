"""Keeps a group's members running until it is told to stop. It runs no workflow and answers no request itself."""

import asyncio
import dataclasses
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog
from prometheus_client import PROCESS_COLLECTOR, Metric

from app.platform.errors import Refusal
from app.server.group.balancing import Balancer
from app.server.group.child import Child
from app.server.group.messages import AskMetrics, CannotStart, Hurry, Metrics, Plan, Ready, Start, Stopping
from app.server.group.pool import check_room, pool_of_each
from app.server.open_files import raise_limit
from app.server.serving import on_stop_signal, url_of
from app.services.queries.status import TASK_KINDS
from app.services.telemetry.sums import add_up, counts_of
from app.services.workflows.activation import Activation
from app.services.workflows.files import WorkflowFile
from scheduler.errors import Unavailable
from scheduler.loops import backoff
from scheduler.worker.reaper import expire_leases

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 30
_STEADY_SECONDS = 60  # a member that has lived this long is replaced after the shortest pause again

_logger = structlog.get_logger()


async def supervise(
    plan: Plan,
    listeners: Sequence[socket.socket],
    files: Sequence[WorkflowFile],
    on_ready: Callable[[list[Activation]], None],
) -> None:
    """Raises what kept a member from starting, once the others have stopped."""
    pool_size = pool_of_each(plan.settings, plan.processes)
    await check_room(plan.settings.database_url, plan.processes, pool_size)
    raise_limit()
    plan = dataclasses.replace(plan, settings=plan.settings.model_copy(update={"database_pool_size": pool_size}))

    def announce(activations: list[Activation]) -> None:
        _logger.info("ready", url=url_of(listeners[0]), role=plan.role.value, processes=plan.processes)
        on_ready(activations)

    await _Supervisor(plan, Balancer(listeners), announce).run(files)


class _Supervisor:
    def __init__(self, plan: Plan, balancer: Balancer, on_ready: Callable[[list[Activation]], None]) -> None:
        self._plan = plan
        self._balancer = balancer
        self._on_ready = on_ready
        self._tasks = asyncio.TaskGroup()
        self._children: list[Child] = []
        self._activations: list[Activation] = []
        self._counts_of_ended: list[Metric] = []
        self._has_started = False
        self._stopping = asyncio.Event()
        self._failure: Exception | None = None

    async def run(self, files: Sequence[WorkflowFile]) -> None:
        """All load their code at once. The first migrates and publishes, and the others begin when it is ready."""
        async with self._tasks:
            self._children = [await Child.spawn() for _ in range(self._plan.processes)]
            on_stop_signal(self._on_signal)
            self._start(self._children[0], files)
            for child in self._children:
                self._tasks.create_task(self._keep_running(child))
        if self._failure:
            raise self._failure

    def _start(self, child: Child, files: Sequence[WorkflowFile] = ()) -> None:
        child.link.send(Start(self._plan, child.name, files))

    async def _keep_running(self, child: Child | None) -> None:
        failures = 0
        while True:
            began = time.monotonic()
            if child:
                await self._attend(child)
            failures = 1 if time.monotonic() - began > _STEADY_SECONDS else failures + 1
            pause = backoff(failures, first=_FIRST_PAUSE_SECONDS, longest=_LONGEST_PAUSE_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)
            if self._stopping.is_set():
                return
            child = await self._replace()

    async def _replace(self) -> Child | None:
        try:
            child = await Child.spawn()
        except OSError as error:  # such as for want of memory, which may be why the last one died
            _logger.error("a process could not start", reason=error.strerror)
            return None
        self._children.append(child)
        if self._stopping.is_set():
            child.signal(signal.SIGTERM)
        else:
            self._start(child)
        return child

    async def _attend(self, child: Child) -> None:
        """Answers a child until it has ended."""
        watching = None
        async for message in child.link:
            match message:
                case Ready(activations):
                    watching = self._tasks.create_task(child.watch())
                    self._admit(child, activations)
                case CannotStart(Unavailable() as error) if self._has_started:
                    _logger.warning("a process could not start", reason=str(error))
                case CannotStart(error):
                    self._fail(error)
                case Stopping():
                    child.outlet.is_stopping = True
                case Metrics(families):
                    child.note_metrics(families)
                case AskMetrics():
                    self._tasks.create_task(self._send_metrics(child))
        code = await child.wait()
        if watching:
            watching.cancel()
        self._note_end(child, code)

    def _admit(self, child: Child, activations: list[Activation]) -> None:
        _logger.info("a process is ready", process=child.name, pid=child.pid)
        child.is_ready = True
        self._balancer.add(child.outlet)
        if self._has_started or self._stopping.is_set():
            return
        first, *others = self._children
        if child is first:
            self._activations = activations
            for other in others:
                self._start(other)
        if all(each.is_ready for each in self._children):
            self._has_started = True
            self._balancer.open()
            self._on_ready(self._activations)

    def _note_end(self, child: Child, code: int) -> None:
        self._children.remove(child)
        self._counts_of_ended = add_up([self._counts_of_ended, counts_of(child.metrics)])
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        if not self._has_started:
            self._fail(Refusal(f"a process ended with {cause} while the server was starting"))
        if code and (child.is_ready or not self._stopping.is_set()):
            _logger.error("a process died", process=child.name, cause=cause)
            self._tasks.create_task(self._release_tasks(child.name))

    async def _release_tasks(self, owner: str) -> None:
        try:
            await expire_leases(self._plan.settings.database_url, owner, TASK_KINDS)
        except Unavailable as error:
            _logger.warning("the tasks of a dead process wait for their leases", process=owner, reason=str(error))

    async def _send_metrics(self, asker: Child) -> None:
        await asyncio.gather(*(child.refresh_metrics() for child in self._children if child.is_ready))
        of_members = (child.metrics for child in self._children)
        asker.link.send(Metrics(add_up([*of_members, self._counts_of_ended, PROCESS_COLLECTOR.collect()])))

    def _on_signal(self) -> None:
        if not self._stopping.is_set():
            self._stop()
            return
        for child in self._children:
            if child.is_ready:
                child.link.send(Hurry())

    def _fail(self, error: Exception) -> None:
        if not self._stopping.is_set():
            self._failure = error
            self._stop()

    def _stop(self) -> None:
        self._stopping.set()
        self._balancer.drain()
        for child in self._children:
            child.signal(signal.SIGTERM)
