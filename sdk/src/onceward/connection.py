"""One connection of a worker to a server, and the runs that came over it."""

import asyncio
import functools
import json
from collections.abc import Mapping
from typing import Any, cast

from websockets.asyncio.client import ClientConnection

from onceward.app import Function
from onceward.protocol import Message, Outcome, Start
from onceward.run import Run, Work

# For so long after a connection is lost, its steps go on and their results are kept, in case their run comes back here.
_ORPHAN_SECONDS = 60
_FRAME_BYTES = 2**20

StepTasks = dict[tuple[str, str], asyncio.Task[Outcome]]  # by execution and key


class Orphans:
    """Steps whose results no server has recorded."""

    def __init__(self) -> None:
        self._tasks: StepTasks = {}

    def keep(self, tasks: StepTasks) -> None:
        self._tasks |= tasks
        asyncio.get_running_loop().call_later(_ORPHAN_SECONDS, self._drop, tasks)

    def adopt(self, name: tuple[str, str]) -> asyncio.Task[Outcome] | None:
        task = self._tasks.pop(name, None)
        return None if task is None or task.cancelled() else task

    def _drop(self, tasks: StepTasks) -> None:
        for name, task in tasks.items():
            if self._tasks.get(name) is task:
                self._tasks.pop(name).cancel()


class _Link:
    def __init__(self, start: Start, connection: "Connection", orphans: Orphans) -> None:
        self._start = start
        self._connection = connection
        self._orphans = orphans
        self.unrecorded: StepTasks = {}
        self.run = Run(start, self)

    def send(self, message: Message) -> None:
        self._connection.send({**message, "run": self._start["run"]})

    def perform(self, key: str, work: Work) -> asyncio.Task[Outcome]:
        name = self._start["execution_id"], key
        task = self.unrecorded[name] = self._orphans.adopt(name) or asyncio.create_task(work())
        return task

    def recorded(self, key: str, outcome: Outcome) -> None:
        self.unrecorded.pop((self._start["execution_id"], key), None)
        self.run.receive(key, outcome)


class Connection:
    def __init__(self, socket: ClientConnection, functions: Mapping[str, Function[Any]], orphans: Orphans) -> None:
        self._socket = socket
        self._functions = functions
        self._orphans = orphans
        self._runs: dict[int, tuple[_Link, asyncio.Task[None]]] = {}
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._is_draining = False

    def send(self, message: Message) -> None:
        self._outbox.put_nowait(json.dumps(message, separators=(",", ":")))

    def drain(self) -> None:
        """The server closes the connection once it has every run back."""
        self._is_draining = True
        self.send({"type": "drain"})
        for link, _ in self._runs.values():
            link.run.pause()

    async def serve(self) -> None:
        """Until the connection ends."""
        writer = asyncio.create_task(self._write())
        try:
            async for frame in self._socket:
                for message in json.loads(frame):
                    self._take(message)
        finally:
            writer.cancel()
            for link, task in list(self._runs.values()):
                task.cancel()
                self._orphans.keep(link.unrecorded)
            await asyncio.gather(writer, return_exceptions=True)

    async def _write(self) -> None:
        while True:
            texts = [await self._outbox.get()]
            size = len(texts[0])
            while size < _FRAME_BYTES and not self._outbox.empty():
                texts.append(self._outbox.get_nowait())
                size += len(texts[-1])
            await self._socket.send(f"[{','.join(texts)}]")

    def _take(self, message: Message) -> None:
        if message["type"] == "start":
            self._start(cast(Start, message))
        elif running := self._runs.get(message.get("run", 0)):
            link, task = running
            match message["type"]:
                case "outcome":
                    link.recorded(message["key"], message["outcome"])
                case "pause":
                    link.run.pause()
                case "stop":
                    for each in (task, *link.unrecorded.values()):
                        each.cancel()

    def _start(self, start: Start) -> None:
        link = _Link(start, self, self._orphans)
        if self._is_draining:
            link.send({"type": "released"})
            return
        task = asyncio.create_task(link.run.to_end(functools.partial(self._functions[start["function"]].run, link.run)))
        task.add_done_callback(lambda _: self._runs.pop(start["run"]))
        self._runs[start["run"]] = link, task
