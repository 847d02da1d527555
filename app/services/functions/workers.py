"""The workers that are connected to this instance, and the runs that each has."""

import asyncio
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager

from engine import protocol
from engine.model.values import Json, pack_json
from scheduler.budget import Budget

_BUSY_WAIT_SECONDS = 1  # after that an execution waits in the log, where another instance may take it
_FRAME_BYTES = 2**20


class Channel:
    def __init__(self, worker: "ConnectedWorker", run: int, function: str, on_change: Callable[[], None]) -> None:
        self._worker = worker
        self._run = run
        self.function = function
        self.worker = worker.name
        self.inbox: deque[object] = deque()
        self.on_change = on_change
        self.is_broken = self.was_dropped = self.has_ended = False

    def send(self, message: dict[str, Json]) -> None:
        self._worker.send({**message, "run": self._run})

    def close(self) -> None:
        if not self.has_ended:
            self.send({"type": "stop"})
        self._worker.forget(self._run)


class ConnectedWorker:
    def __init__(self, hello: protocol.Hello, on_room: Callable[[], None]) -> None:
        self.name = hello.name
        self.functions = frozenset(hello.functions)
        self.is_shared = len(self.functions) > 1
        self.concurrency = hello.concurrency
        self.is_draining = False
        self.budget = Budget(f"worker {hello.name}", hello.concurrency)
        self._on_room = on_room
        self._channels: dict[int, Channel] = {}
        self._runs = itertools.count(1)
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()  # None ends the connection

    @property
    def running(self) -> int:
        return len(self._channels)

    def room_for(self, function: str) -> int:
        """A function that is alone on its worker may fill it."""
        if self.is_draining or function not in self.functions:
            return 0
        return self.budget.room_for(function) if self.is_shared else self.concurrency - self.running

    def open(self, function: str, on_change: Callable[[], None]) -> Channel:
        self.budget.charge(function)
        run = next(self._runs)
        channel = self._channels[run] = Channel(self, run, function, on_change)
        return channel

    def forget(self, run: int) -> None:
        self.budget.release(self._channels.pop(run).function)
        self._end_if_drained()
        self._on_room()

    def send(self, message: dict[str, Json]) -> None:
        self._outbox.put_nowait(pack_json(message))

    async def write_to(self, send: Callable[[bytes], Awaitable[None]]) -> None:
        """Returns once the worker has drained."""
        while text := await self._outbox.get():
            texts, size = [text], len(text)
            while text and size < _FRAME_BYTES and not self._outbox.empty():
                if text := self._outbox.get_nowait():
                    texts.append(text)
                    size += len(text)
            await send(b"[%b]" % b",".join(texts))
            if not text:
                return

    def hear(self, messages: Sequence[protocol.Message]) -> None:
        """Raises Nonsense."""
        for message in messages:
            if isinstance(message, protocol.Hello):
                raise protocol.Nonsense("a second hello")
            if isinstance(message, protocol.Drain):
                self.drain()
            elif channel := self._channels.get(message.run):  # or else it has been stopped, and is fenced off
                channel.has_ended = channel.has_ended or isinstance(message, protocol.Ending)
                channel.inbox.append(message)
                channel.on_change()

    def drain(self) -> None:
        self.is_draining = True
        self._end_if_drained()

    def break_off(self, *, dropped: bool) -> None:
        for channel in self._channels.values():
            channel.is_broken, channel.was_dropped = True, dropped
            channel.on_change()

    def _end_if_drained(self) -> None:
        if self.is_draining and not self._channels:
            self._outbox.put_nowait(None)


class Workers:
    def __init__(self, budgets: list[Budget]) -> None:
        """`budgets` is kept up to date with those of the workers that several functions share."""
        self._budgets = budgets
        self.connected: list[ConnectedWorker] = []
        self.on_room: list[Callable[[], None]] = []
        self.on_change: list[Callable[[], None]] = []  # of who is connected
        self._waiting: dict[str, deque[tuple[Callable[[], None], asyncio.Future[Channel]]]] = {}

    @contextmanager
    def connection(self, hello: protocol.Hello) -> Iterator[ConnectedWorker]:
        worker, dropped = ConnectedWorker(hello, self._use_room), False
        self._set_connected([*self.connected, worker])
        self._use_room()
        try:
            yield worker
        except protocol.Nonsense:
            dropped = True
            raise
        finally:
            self._set_connected([each for each in self.connected if each is not worker])
            worker.break_off(dropped=dropped)

    def room(self) -> dict[str, int]:
        """By function, how many more executions the workers could take."""
        functions = {function for worker in self.connected for function in worker.functions}
        return {function: sum(worker.room_for(function) for worker in self.connected) for function in functions}

    def drain(self) -> None:
        """Each worker's connection ends with its last run, so that it dials another instance."""
        for worker in self.connected:
            worker.drain()

    async def open(self, function: str, on_change: Callable[[], None]) -> Channel | None:
        if worker := self._least_busy(function):
            return worker.open(function, on_change)
        if not any(function in each.functions and not each.is_draining for each in self.connected):
            return None
        opened: asyncio.Future[Channel] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(function, deque()).append((on_change, opened))
        try:
            await asyncio.wait([opened], timeout=_BUSY_WAIT_SECONDS)
        except asyncio.CancelledError:
            if not opened.cancel():
                opened.result().close()
            raise
        return None if opened.cancel() else opened.result()

    def _set_connected(self, workers: list[ConnectedWorker]) -> None:
        former = [each.budget for each in self.connected]
        shared = {each.name: each.budget for each in workers if each.is_shared}  # its old connection may linger
        self._budgets[:] = [*(each for each in self._budgets if each not in former), *shared.values()]
        self.connected = workers
        for listener in self.on_change:
            listener()

    def _least_busy(self, function: str) -> ConnectedWorker | None:
        able = (worker for worker in self.connected if worker.room_for(function))
        return min(able, key=lambda worker: worker.running / worker.concurrency, default=None)

    def _use_room(self) -> None:
        for function, waiting in list(self._waiting.items()):
            while waiting and (worker := self._least_busy(function)):
                on_change, opened = waiting.popleft()
                if not opened.cancelled():
                    opened.set_result(worker.open(function, on_change))
            if not waiting:
                del self._waiting[function]
        for listener in self.on_room:
            listener()
