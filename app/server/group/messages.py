"""What a supervisor and a member tell each other, over a pair of sockets that only these two hold."""

import asyncio
import pickle
import socket
import struct
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeAlias

from prometheus_client import Metric

from app.platform.errors import Refusal
from app.platform.settings import Settings
from app.server.instance import Role
from app.services.workflows.activation import Activation
from app.services.workflows.files import WorkflowFile
from scheduler.errors import Unavailable

_LENGTH = struct.Struct("!Q")


@dataclass(frozen=True)
class Plan:
    """What all members have in common."""

    settings: Settings
    role: Role
    processes: int
    metrics_port: int | None
    started_by: str


@dataclass(frozen=True)
class Start:
    plan: Plan
    name: str
    files: Sequence[WorkflowFile]


@dataclass(frozen=True)
class Ready:
    activations: list[Activation]


@dataclass(frozen=True)
class CannotStart:
    error: Refusal | Unavailable


class Stopping:
    """The member has had its SIGTERM."""


class Hurry:
    """The supervisor has had a second signal."""


class AskMetrics:
    """A member answers with its own, and the supervisor with those of the group."""


@dataclass(frozen=True)
class Metrics:
    families: list[Metric]


Message: TypeAlias = Start | Ready | CannotStart | Stopping | Hurry | AskMetrics | Metrics


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end))

    def send(self, message: Message) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self._writer.write(_LENGTH.pack(len(data)) + data)

    async def __aiter__(self) -> AsyncIterator[Message]:
        """Ends when the other side has gone."""
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
                yield pickle.loads(await self._reader.readexactly(length))

    async def close(self) -> None:
        self._writer.close()
        with suppress(ConnectionError):
            await self._writer.wait_closed()
