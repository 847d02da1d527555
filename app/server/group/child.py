"""A member as its supervisor sees it: a child process that it starts, asks and stops."""

import asyncio
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import structlog
from prometheus_client import Metric

import app
from app.server.group.balancing import Outlet
from app.server.group.messages import AskMetrics, Link
from app.server.instance import instance_name
from scheduler.worker.heartbeat import HANG_SECONDS

# -P keeps the working directory off the path, where a user's own `app.py` may lie.
_PROGRAM = (
    f"import sys; sys.path.insert(0, {str(Path(app.__file__).parents[1])!r}); "
    "from app.server.group import lifeline; lifeline.hold(); from app.server.group import member; member.main()"
)
_COMMAND = (sys.executable, "-P", "-c", _PROGRAM)
_POLL_SECONDS = 1

_logger = structlog.get_logger()


class Child:
    def __init__(self, process: asyncio.subprocess.Process, link: Link, outlet: Outlet) -> None:
        self.name = instance_name(process.pid)
        self.link = link
        self.outlet = outlet
        self.is_ready = False
        self.metrics: list[Metric] = []  # as it last reported them
        self._process = process
        self._has_answered = asyncio.Event()
        self._has_answered.set()

    @classmethod
    async def spawn(cls) -> Self:
        (messages, their_messages), (connections, their_connections) = socket.socketpair(), socket.socketpair()
        with their_messages, their_connections:
            theirs = (their_messages.fileno(), their_connections.fileno())
            process = await asyncio.create_subprocess_exec(
                *_COMMAND,
                *map(str, theirs),
                stdin=asyncio.subprocess.PIPE,
                pass_fds=theirs,
                start_new_session=True,  # Ctrl-C is for the supervisor
            )
        return cls(process, await Link.over(messages), Outlet(connections))

    @property
    def pid(self) -> int:
        return self._process.pid

    def note_metrics(self, families: list[Metric]) -> None:
        self.metrics = families
        self._has_answered.set()

    async def refresh_metrics(self) -> bool:
        """Whether it answered in time. One that did not is not asked again until it has."""
        if self._has_answered.is_set():
            self._has_answered.clear()
            self.link.send(AskMetrics())
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._has_answered.wait(), _POLL_SECONDS)
        return False

    async def watch(self, hang_seconds: float = 2 * HANG_SECONDS) -> None:
        """Keeps its counts from dying with it, and kills it if it hangs: a liveness probe would reach another member.

        Silence is counted in polls, so the time for which the whole machine slept is not held against it.
        """
        unanswered = 0
        while unanswered * _POLL_SECONDS < hang_seconds:
            if await self.refresh_metrics():
                unanswered = 0
                await asyncio.sleep(_POLL_SECONDS)
            else:
                unanswered += 1
        _logger.error("a process hangs, so it is killed", process=self.name)
        self.signal(signal.SIGKILL)

    def signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            self._process.send_signal(number)

    async def wait(self) -> int:
        """Its exit code, or minus the signal that ended it."""
        code = await self._process.wait()
        await self.link.close()
        if not self.is_ready:  # or else the balancer closes it
            self.outlet.end.close()
        return code
