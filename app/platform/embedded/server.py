"""Starts and stops the server. `sharing` makes sure that only one process does so at a time."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.platform.embedded.account import Account
from app.platform.embedded.address import SOCKET_NAME, Address
from app.platform.embedded.binaries import find_binaries_for
from app.platform.embedded.errors import EmbeddedPostgresError
from app.platform.embedded.locks import is_locked, locked

PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.01
_LOG_TAIL_LINES = 12


@dataclass(frozen=True)
class _PidFile:
    """Postgres fills postmaster.pid line by line as it starts; what it has not written yet is empty."""

    pid: str
    socket_directory: str
    status: str

    @classmethod
    def read(cls, cluster: Path) -> "_PidFile":
        lines: dict[int, str] = {}
        with suppress(FileNotFoundError):
            lines = dict(enumerate((cluster / "postmaster.pid").read_text(errors="replace").split("\n"), start=1))
        return cls(pid=lines.get(1, ""), socket_directory=lines.get(5, ""), status=lines.get(8, "").strip())


@dataclass(frozen=True)
class Server:
    cluster: Path
    address: Address
    log: Path

    def ensure_running(self) -> None:
        # If a server is starting, stopping or dying, wait until it has finished.
        self._wait_until(lambda: self._is_ready() or self.is_gone(), "become ready")
        if self._is_ready():
            return
        self._remove_stale_pid_files()
        self._spawn()
        self._wait_until(lambda: self._is_ready() or not self._has_processes(), "start")
        if not self._is_ready():
            raise self._failure("Postgres could not start")

    def stop(self) -> None:
        # Only an answering socket proves that the pid is still the server's.
        self._wait_until(lambda: not self._has_processes() or self.address.answers(), "stop")
        if self._has_processes() and (pid := _PidFile.read(self.cluster).pid):
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGINT)  # "fast" shutdown: end sessions, write a checkpoint
        self._wait_until(lambda: not self._has_processes(), "stop")

    def _has_processes(self) -> bool:
        """Every process of a server that we started inherits a lock on the cluster."""
        return is_locked(self.cluster)

    def _is_ready(self) -> bool:
        return _PidFile.read(self.cluster).status == "ready" and self.address.answers()

    def is_gone(self) -> bool:
        return not self._has_processes() and not self.address.answers()

    def _remove_stale_pid_files(self) -> None:
        """Postgres would take any process that has reused the pid for a running server."""
        if _PidFile.read(self.cluster).socket_directory not in ("", "."):
            return  # started by hand on another socket, and perhaps alive: Postgres decides
        for name in ("postmaster.pid", f"{SOCKET_NAME}.lock"):
            (self.cluster / name).unlink(missing_ok=True)

    def _spawn(self) -> None:
        account = Account.owning(self.cluster)
        binaries = find_binaries_for(self.cluster, account)
        with suppress(FileNotFoundError):
            self.log.replace(f"{self.log}.previous")
        with locked(self.cluster) as descriptor, self.log.open("x") as log:
            postgres = account.spawn(
                [binaries.directory / "postgres", "-D", account.path_to(self.cluster, descriptor)],
                output=log.fileno(),
                keep=[descriptor],
            )
        threading.Thread(target=postgres.wait, name="postgres-reaper", daemon=True).start()

    def _wait_until(self, reached: Callable[[], bool], goal: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not reached():
            if time.monotonic() > deadline:
                raise self._failure(f"Postgres did not {goal} within {PATIENCE_SECONDS} s")
            time.sleep(_POLL_SECONDS)

    def _failure(self, what: str) -> EmbeddedPostgresError:
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        tail = "\n".join(lines[-_LOG_TAIL_LINES:])
        return EmbeddedPostgresError(f"{what} in {self.cluster}. Its log, {self.log}, ends with:\n{tail}")
