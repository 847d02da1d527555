"""The child processes of the local cluster."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from app.platform.errors import Refusal

_LONGEST_LINE_BYTES = 2**24
_LOOK_SECONDS = 0.02


class Process:
    """A child whose log lines come out under its name."""

    def __init__(self, name: str, stop_signal: signal.Signals = signal.SIGTERM) -> None:
        self.name = name
        self._stop_signal = stop_signal
        self._child: asyncio.subprocess.Process | None = None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    @property
    def has_ended(self) -> bool:
        return self._child is None or self._child.returncode is not None

    async def spawn(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._child = await asyncio.create_subprocess_exec(
            *command,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            limit=_LONGEST_LINE_BYTES,
            start_new_session=True,  # Ctrl-C is for the parent, which stops its children in order
        )
        assert self._child.stderr
        self._relaying = asyncio.create_task(self._relay(self._child.stderr))

    async def until(self, is_ready: Callable[[], object]) -> None:
        while not is_ready():
            if self._relaying.done():
                raise Refusal(f"{self.name} did not start")
            await asyncio.sleep(_LOOK_SECONDS)

    def send(self, number: signal.Signals) -> None:
        if self._child:
            with suppress(ProcessLookupError):
                self._child.send_signal(number)

    async def stop(self, grace_seconds: float) -> None:
        if not self._child:
            return
        self.send(self._stop_signal)
        try:
            await asyncio.wait_for(self._child.wait(), grace_seconds)
        except TimeoutError:
            os.killpg(self._child.pid, signal.SIGKILL)  # nginx's workers would outlive it
            await self._child.wait()

    def _heard(self, line: str) -> None:
        with suppress(OSError):  # the terminal has gone, and the children must still be stopped
            print(f"{self.name:<9} | {line}", file=sys.stderr)

    async def _relay(self, lines: asyncio.StreamReader) -> None:
        async for line in lines:
            self._heard(line.decode(errors="replace").rstrip())


class Instance(Process):
    """Named for its role, as in `worker-2`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.role = name.partition("-")[0]
        self.address = ""

    async def start(self, flags: Sequence[str], environment: Mapping[str, str]) -> None:
        await self.spawn(
            [sys.executable, "-m", "app", "serve", "--port", "0", "--role", self.role, *flags], environment
        )
        await self.until(lambda: self.address)

    def _heard(self, line: str) -> None:
        super()._heard(line)
        if not self.address and line.startswith("{") and (entry := json.loads(line))["event"] == "ready":
            self.address = entry["url"].removeprefix("http://")
