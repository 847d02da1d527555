"""Processes of the user's own that run a node's code, as the host provides them."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from engine.model.values import Json


class Channel(Protocol):
    """One run of a function on one worker. engine/protocol.py has what is said on it."""

    @property
    def worker(self) -> str: ...

    @property
    def inbox(self) -> deque[object]: ...

    @property
    def is_broken(self) -> bool:
        """The worker is gone, and nothing more will come."""

    @property
    def was_dropped(self) -> bool:
        """It is gone because the server ended the connection, which is not the function's doing."""

    def send(self, message: dict[str, Json]) -> None: ...

    def close(self) -> None:
        """Frees the worker's place. What it says of this run afterwards is ignored."""


class Workers(Protocol):
    async def open(self, function: str, on_change: Callable[[], None]) -> Channel | None:
        """None if no worker here has room for that function soon."""


class NoWorkers:
    async def open(self, function: str, on_change: Callable[[], None]) -> None:
        return None


def queue_of(function: str) -> str:
    """Where executions wait in the log until an instance has a worker for them."""
    return f"function:{function}"


def queue_of_package(package: str) -> str:
    return f"package:{package}"
