"""One Deno process, and the lines spoken with it.

Each line is a one-character tag and JSON. Requests (`>`) are sent without waiting, and their results (`<`) come back
in order. In between, the running request may ask a question (`?`) and block until its answer (`!`). The process says
`+` once it is ready, and exits when its input closes, which it also does if this process is killed.
"""

import asyncio
import json
import statistics
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from engine.model.errors import NodeError
from engine.model.values import Json, pack_json
from engine.sandbox.lifeline import Lifeline
from engine.sandbox.priority import LEAST_COUNTED_FRACTION, LowPriority
from engine.sandbox.spawning import is_out_of_memory, kill, resident_megabytes, spawn_deno

_SCRIPTS = Path(__file__).parent / "js"
_STARTUP_SECONDS = 60
_REMEMBERED_TICKS = 10
_MEGABYTE = 2**20

# Raises NodeError to refuse, which the script sees as an exception.
Answerer: TypeAlias = Callable[[Json], Json]


@dataclass(frozen=True)
class Limits:
    seconds: float = 10
    memory_megabytes: int = 1024
    result_megabytes: int = 64


class Displaced(Exception):
    """The request never got its turn in this process, and can go to another."""


class Crashed(NodeError):
    """The process ended during the request, perhaps because of what earlier requests left behind."""


class Request(Struct, frozen=True):
    answer: Answerer
    owner: str
    on_delay: Callable[[float], None]


class _Queued(Struct, frozen=True):
    request: Request
    result: asyncio.Future[bytes]
    since: float  # the process's age


class Process:
    def __init__(self, script: str, limits: Limits, environment: Mapping[str, str]) -> None:
        self._limits = limits
        self._requests: deque[_Queued] = deque()
        self._unsent: list[bytes] = []
        self._child: asyncio.subprocess.Process | None = None
        self._priority: LowPriority | None = None
        self._age = 0.0  # in seconds since it was ready
        self._delay = 0.0  # the part of `quiet_seconds` spent waiting for a core
        self._recent_owners: deque[str] = deque(maxlen=_REMEMBERED_TICKS)
        self.ready = False
        self.stopped = False
        self.owner: str | None = None
        self.owned_seconds = 0.0
        self.quiet_seconds = 0.0  # spent on the running request, or idle
        self.lifetime = asyncio.create_task(self._run(script, environment))

    @property
    def busy(self) -> bool:
        return bool(self._requests)

    @property
    def queued(self) -> int:
        return len(self._requests)

    @property
    def is_abandoned(self) -> bool:
        """Whether nobody waits for the result of the running request."""
        return self.ready and self.busy and self._requests[0].result.done()

    @property
    def longest_wait(self) -> float:
        return self._age - self._requests[0].since

    @property
    def busiest_owner(self) -> str:
        """Whose requests were running at most of the last ticks."""
        return statistics.mode(self._recent_owners)

    def submit(self, line: bytes, request: Request) -> asyncio.Future[bytes]:
        """Cancelling the future is safe: the result is dropped when it comes."""
        result: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        if not self._requests:
            self.quiet_seconds = self._delay = 0
        self._requests.append(_Queued(request, result, self._age))
        self._unsent.append(b">%b\n" % line)
        if len(self._unsent) == 1:
            result.get_loop().call_soon(self._flush)  # one write for all the requests of this turn of the loop
        return result

    async def progress(self, seconds: float) -> None:
        """Waits until the next result comes, for at most that long."""
        awaited = next((each.result for each in self._requests if not each.result.done()), self.lifetime)
        await asyncio.wait([awaited], timeout=seconds)

    def assign_to(self, owner: str) -> None:
        """Displaces the other owners' requests, and lowers the priority from the next tick on."""
        self.owner = owner
        for each in self._requests:
            if each.request.owner != owner and not each.result.done():
                each.result.set_exception(Displaced())

    def displace_waiting(self) -> None:
        for position, each in enumerate(self._requests):
            if position and not each.result.done():
                each.result.set_exception(Displaced())

    def tick(self, seconds: float) -> None:
        self.quiet_seconds += seconds
        if not (self.ready and self._child):
            return
        self._age += seconds
        if self.owner is not None:
            self.owned_seconds += seconds
            self._priority = self._priority or LowPriority(self._child.pid)
        if self._requests:
            running = self._requests[0].request
            self._recent_owners.append(running.owner)
            if self._priority and (delay := self._priority.delay_in(seconds)):
                self._delay += delay
                running.on_delay(delay)

    def enforce_limits(self) -> None:
        if self.quiet_seconds - self._delay > (self._limits.seconds if self.ready else _STARTUP_SECONDS):
            self.stop(NodeError(f"JavaScript ran past the time limit of {self._limits.seconds:g} s"))
        elif self.resident_megabytes() > self._limits.memory_megabytes:
            self.stop(self._out_of_memory())

    def resident_megabytes(self) -> float:
        return resident_megabytes(self._child.pid) if self._child else 0

    def stop(self, error: Exception) -> None:
        """Fails the running request with `error`, and displaces the rest."""
        self.stopped = True
        self.displace_waiting()
        if self._requests and not self._requests[0].result.done():
            self._requests[0].result.set_exception(error)
        self._requests.clear()
        if self._child:
            kill(self._child)

    async def _run(self, script: str, environment: Mapping[str, str]) -> None:
        # Without a lifeline, only a later time limit of its own ends a busy orphan. Such a limit slows every request.
        orphan_milliseconds = (
            0 if Lifeline.IS_SUPPORTED else round(self._limits.seconds * 2000 / LEAST_COUNTED_FRACTION)
        )
        arguments = ["--no-npm", str(_SCRIPTS / script), str(orphan_milliseconds)]
        longest_line = self._limits.result_megabytes * _MEGABYTE
        try:
            async with spawn_deno(arguments, environment, self._limits.memory_megabytes, longest_line) as self._child:
                await self._listen(self._child)
        except OSError as error:
            self.stop(Crashed(f"the JavaScript sandbox cannot start: {error}"))

    async def _listen(self, child: asyncio.subprocess.Process) -> None:
        assert child.stdout and child.stderr  # noqa: PT018
        stderr = asyncio.create_task(child.stderr.read())
        try:
            self._flush()
            while not self.stopped and (line := await child.stdout.readline()).endswith(b"\n"):
                self._receive(line)
            if not self.stopped:
                self.stop(self._exit_error((await stderr).decode(errors="replace")))
        except ValueError:
            self.stop(NodeError(f"JavaScript gave a result past the size limit of {self._limits.result_megabytes} MB"))
        finally:
            self.stop(Crashed("the JavaScript sandbox was stopped"))
            await stderr

    def _receive(self, line: bytes) -> None:
        tag, body = line[:1], line[1:]
        if self.stopped:
            return
        if tag == b"?":
            self._write(b"!%b\n" % pack_json(_reply(self._requests[0], json.loads(body))))
            return
        self.ready, self.quiet_seconds, self._delay = True, 0, 0
        if tag == b"<" and not (result := self._requests.popleft().result).done():
            result.set_result(body)

    def _flush(self) -> None:
        if self._child:
            self._write(b"".join(self._unsent))
            self._unsent.clear()

    def _write(self, lines: bytes) -> None:
        if self._child and self._child.stdin and not self._child.stdin.is_closing():
            self._child.stdin.write(lines)

    def _exit_error(self, stderr: str) -> Crashed:
        if is_out_of_memory(stderr):
            return self._out_of_memory()
        return Crashed(f"the JavaScript sandbox ended unexpectedly: {stderr.strip()[:500] or 'it was killed'}")

    def _out_of_memory(self) -> Crashed:
        return Crashed(f"JavaScript ran past the memory limit of {self._limits.memory_megabytes} MB")


def _reply(queued: _Queued, question: Json) -> dict[str, Json]:
    if queued.result.done():
        return {"error": "nobody waits for this result"}
    try:
        return {"value": queued.request.answer(question)}
    except NodeError as error:
        return {"error": str(error)}
    except Exception as defect:
        queued.result.set_exception(defect)  # it belongs to this request alone
        return {"error": "the question could not be answered"}
