"""One Deno process that runs packages' code, and the runs in it.

Each line is a message of JSON. A run begins with `start`, may `ask` for things and hear their `outcome`s, and ends with
`returned` or `failed`, unless it is told to `stop`. The process answers `ping` with `pong`, and says `loading` before
it is silent for a good reason.
"""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeAlias

from engine import protocol
from engine.model.values import Json, dump_json, pack_json, unpack_json
from engine.sandbox.priority import Delays, LowPriority
from engine.sandbox.spawning import is_out_of_memory, kill, resident_megabytes, spawn_deno

_SCRIPTS = Path(__file__).parent / "js"
_LONGEST_LINE_BYTES = 256 * 2**20
_LOADING_SECONDS = 120
_KEPT_OF_STDERR = 2000
_ENVIRONMENT = {
    **dict.fromkeys(("HOME", "TMPDIR"), str(_SCRIPTS)),  # libraries look into them as they load
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",  # or it asks the clouds' metadata addresses where it is
}


@dataclass(frozen=True)
class HostLimits:
    seconds: float = 300  # for which a run may neither end nor wait for the server
    memory_megabytes: int = 1536


class Server(NamedTuple):
    name: str
    port: int  # or 0 for any
    addresses: tuple[str, ...]  # which the guard has seen


Reach: TypeAlias = tuple[Server, ...]


class HostChannel:
    """One run. It is a `Channel` of engine/context/workers.py."""

    worker = "package host"

    def __init__(self, process: "HostProcess", run: int, owner: str, cause: str, on_change: Callable[[], None]) -> None:
        self._process = process
        self._run = run
        self._on_change = on_change
        self.owner = owner
        self.cause = cause  # such as the execution, whose runs may depend on each other
        self.inbox: deque[object] = deque()
        self.is_broken = self.was_dropped = False
        self.open_asks = 0
        self.quiet_seconds = 0.0
        self.may_be_computing = True  # it has been told something since the process last answered

    def send(self, message: dict[str, Json]) -> None:
        self.open_asks -= message["type"] == "outcome"
        self.may_be_computing = True
        if not self.is_broken:
            self._process.write({**message, "run": self._run})

    def hear(self, message: Json) -> None:
        self.open_asks, self.quiet_seconds = self.open_asks + (message["type"] == "ask"), 0
        self.inbox.append(protocol.read_hosts(message))
        if message["type"] in ("returned", "failed"):
            self._process.forget(self._run)
        self._on_change()

    def fail(self, why: str) -> None:
        self.close()
        self.hear({"type": "failed", "run": self._run, "error": {"message": why}, "reopen": []})

    def drop(self) -> None:
        """It is to run again elsewhere."""
        self.close()
        self.is_broken = self.was_dropped = True
        self._on_change()

    def close(self) -> None:
        if self._process.forget(self._run):
            self._process.write({"type": "stop", "run": self._run})


class HostProcess:
    """It may read the `trees`, and connect to what is in `reach`. `on_end` is told why it ended, unless stopped."""

    def __init__(
        self,
        trees: Sequence[Path],
        limits: HostLimits,
        timezone: str,
        on_end: Callable[["HostProcess", str], None],
        reach: Reach = (),
    ) -> None:
        self.trees = trees
        self.reach = reach
        self.channels: dict[int, HostChannel] = {}
        self.owner: str | None = None
        self.stopped = False
        self.idle_seconds = 0.0
        self.silent_seconds = 0.0  # since an unanswered ping, not counting the time that it was loading
        self.emptied = asyncio.Event()
        self._limits = limits
        self._on_end = on_end
        self._runs = itertools.count(1)
        self._unsent: list[bytes] = []
        self._child: asyncio.subprocess.Process | None = None
        self._delays: Delays | None = None
        self._is_pinged = False
        self._loading_seconds: float | None = 0
        self.lifetime = asyncio.create_task(self._run(timezone))

    def open(self, owner: str, cause: str, on_change: Callable[[], None]) -> HostChannel:
        run, self.idle_seconds = next(self._runs), 0
        self.channels[run] = HostChannel(self, run, owner, cause, on_change)
        self.emptied.clear()
        return self.channels[run]

    def forget(self, run: int) -> bool:
        """Whether the run was still here."""
        found = self.channels.pop(run, None)
        if not self.channels:
            self.emptied.set()
        return found is not None

    def write(self, message: Json) -> None:
        self._unsent.append(pack_json(message) + b"\n")
        if len(self._unsent) == 1:
            asyncio.get_running_loop().call_soon(self._flush)  # one write for all of this turn of the loop

    def tick(self, seconds: float) -> None:
        """Counts the time that has passed, and enforces the limits."""
        if self._child:
            kind = LowPriority if self.owner is not None and not self.reach else Delays  # it is under suspicion
            self._delays = self._delays if isinstance(self._delays, kind) else kind(self._child.pid)
            seconds -= self._delays.delay_in(seconds)
        self.idle_seconds = 0 if self.channels else self.idle_seconds + seconds
        if self._loading_seconds is not None:
            self._loading_seconds += seconds
        elif self._is_pinged:
            self.silent_seconds += seconds
        else:
            self._is_pinged = True
            self.write({"type": "ping"})
            self._time_out_quiet_runs(seconds)
        if self.silent_seconds > self._limits.seconds or (self._loading_seconds or 0) > _LOADING_SECONDS:
            self._end(self._too_slow())
        elif self._child and resident_megabytes(self._child.pid) > self._limits.memory_megabytes:
            self._end(self._too_large())

    def stop(self) -> None:
        """Its runs start again elsewhere."""
        self.stopped = True
        for channel in list(self.channels.values()):
            channel.drop()
        if self._child:
            kill(self._child)

    def fail_all(self, why: str) -> None:
        for channel in list(self.channels.values()):
            channel.fail(why)

    def _time_out_quiet_runs(self, seconds: float) -> None:
        for channel in list(self.channels.values()):
            channel.may_be_computing = not channel.open_asks
            channel.quiet_seconds += 0 if channel.open_asks else seconds
            if channel.quiet_seconds > self._limits.seconds:
                channel.fail(self._too_slow())

    def _end(self, why: str) -> None:
        if not self.stopped:
            self._on_end(self, why)
            self.stop()

    async def _run(self, timezone: str) -> None:
        flags = [
            "--node-modules-dir=manual",
            "--ignore-read",
            "--allow-env",
            "--allow-sys=cpus,hostname,osRelease,homedir",
        ]
        flags += (_allowing("read", each) for each in (*self.trees, _SCRIPTS))
        environment, memory = {**_ENVIRONMENT, "TZ": timezone}, self._limits.memory_megabytes
        try:
            with ExitStack() as stack:
                if self.reach:  # SSH and FTP pass each transfer through a file
                    folder = stack.enter_context(TemporaryDirectory(prefix="onceward-io-", ignore_cleanup_errors=True))
                    flags += [_allowing("read", folder), _allowing("write", folder), "--allow-sys=uid"]
                    flags += _network_flags(self.reach)
                    pinned = dump_json({each.name: each.addresses for each in self.reach})
                    environment |= {"TMPDIR": folder, "ONCEWARD_ADDRESSES": pinned}
                arguments = [*flags, str(_SCRIPTS / "main.js"), *map(str, self.trees)]
                async with spawn_deno(arguments, environment, memory, _LONGEST_LINE_BYTES, self.trees[0]) as child:
                    self._child = child
                    self._end(await self._listen(child))
        except OSError as error:
            self._end(f"the process for packaged nodes cannot start: {error}")

    async def _listen(self, child: asyncio.subprocess.Process) -> str:
        """Gives why it has ended."""
        assert child.stdout and child.stderr  # noqa: PT018
        stderr = asyncio.create_task(_end_of(child.stderr))
        self._flush()
        try:
            while not self.stopped and (line := await child.stdout.readline()).endswith(b"\n"):
                self._hear(unpack_json(line))
        except (ValueError, RecursionError, LookupError, TypeError):
            return f"the node gave a result that is too deep, or larger than {_LONGEST_LINE_BYTES // 2**20} MB"
        else:
            said = "" if self.stopped else await stderr
            return self._too_large() if is_out_of_memory(said) else f"the node ended its process {said}".strip()
        finally:
            stderr.cancel()

    def _hear(self, message: Json) -> None:
        if message["type"] == "loading":
            self._loading_seconds = 0
        elif message["type"] == "pong":
            self._is_pinged, self.silent_seconds, self._loading_seconds = False, 0, None
        elif channel := self.channels.get(message["run"]):
            channel.hear(message)

    def _flush(self) -> None:
        if self._child and self._child.stdin:
            if not self._child.stdin.is_closing():
                self._child.stdin.write(b"".join(self._unsent))
            self._unsent.clear()

    def _too_slow(self) -> str:
        return f"the node ran past the time limit of {self._limits.seconds:g} s"

    def _too_large(self) -> str:
        return f"the node ran past the memory limit of {self._limits.memory_megabytes} MB"


def _allowing(permission: str, path: Path | str) -> str:
    return f"--allow-{permission}={str(path).replace(',', ',,')}"


def _network_flags(reach: Reach) -> Iterator[str]:
    for server in reach:
        for address in server.addresses:
            host = f"[{address}]" if ":" in address else address
            yield f"--allow-net={host}:{server.port}" if server.port else f"--allow-net={host}"


async def _end_of(stream: asyncio.StreamReader) -> str:
    kept = b""
    while more := await stream.read(2**16):
        kept = (kept + more)[-_KEPT_OF_STDERR * 8 :]
    text = kept.decode(errors="replace")
    return "out of memory" if is_out_of_memory(text) else text[:_KEPT_OF_STDERR].strip()
