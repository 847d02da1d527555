"""One server for all the processes that use a data directory: the first in starts it, the last out stops it.

A process takes an exclusive lock on the folder while it joins or leaves. In between it holds a shared lock on
`users.lock`, so one that is killed stops counting at once.
"""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import structlog

from app.platform.embedded.address import address_of
from app.platform.embedded.cluster import create_cluster
from app.platform.embedded.errors import EmbeddedPostgresError
from app.platform.embedded.locks import is_locked, locked
from app.platform.embedded.server import Server

_WATCH_SECONDS = 1

_logger = structlog.get_logger()


@contextmanager
def embedded_postgres(data_dir: Path) -> Iterator[str]:
    """Yield the URL of a database kept under `data_dir`, creating, starting or joining its server."""
    folder = data_dir.resolve() / "postgres"
    cluster, users = folder / "data", folder / "users.lock"
    with ExitStack() as stack:
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            server = Server(cluster, stack.enter_context(address_of(cluster)), folder / "server.log")
            with locked(folder):
                if not cluster.exists():
                    create_cluster(cluster)
                users.touch()
                stack.callback(_stop_if_unused, server, folder, users)
                stack.enter_context(locked(users, fcntl.LOCK_SH))
                server.ensure_running()
            stack.enter_context(_kept_running(server, folder))
        except OSError as error:
            raise EmbeddedPostgresError(
                f"Postgres cannot be kept in {folder}: {error}. "
                "Run as that directory's owner, or choose another with ONCEWARD_DATA_DIR."
            ) from error
        yield server.address.url


@contextmanager
def _kept_running(server: Server, folder: Path) -> Iterator[None]:
    leaving = threading.Event()

    def watch() -> None:
        while not leaving.wait(_WATCH_SECONDS):
            if server.is_gone() and server.cluster.exists():
                _logger.warning("the embedded Postgres has stopped, and is started again")
                try:
                    with locked(folder):
                        server.ensure_running()
                except (OSError, EmbeddedPostgresError) as error:
                    _logger.error("the embedded Postgres did not start", reason=str(error))
                    leaving.wait(10 * _WATCH_SECONDS)

    watcher = threading.Thread(target=watch, name="postgres-watcher", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()


def _stop_if_unused(server: Server, folder: Path, users: Path) -> None:
    # A server whose directory was deleted notices, and stops by itself.
    with suppress(FileNotFoundError), locked(folder):
        if not is_locked(users):
            server.stop()
