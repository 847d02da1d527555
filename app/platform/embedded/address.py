"""How clients reach the socket in the cluster's directory."""

import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from app.platform.embedded.cluster import PORT, SUPERUSER
from app.platform.embedded.locks import locked

SOCKET_NAME = f".s.PGSQL.{PORT}"

_LONGEST_SOCKET_PATH = 103  # on macOS; Linux allows 107
_PLAIN_PATH = re.compile(r"[\w/. -]+")  # a comma, for one, separates hosts in a URL


@dataclass(frozen=True)
class Address:
    directory: Path

    @property
    def url(self) -> str:
        return f"postgresql://{SUPERUSER}@/postgres?host={quote(str(self.directory))}&port={PORT}"

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(str(self.directory / SOCKET_NAME))
            except (FileNotFoundError, ConnectionRefusedError):
                return False
            except BlockingIOError:  # listening, with a full backlog
                pass
            return True


@contextmanager
def address_of(cluster: Path) -> Iterator[Address]:
    """The cluster's own path where that can name a socket, else a short private link to it."""
    if len(os.fsencode(cluster / SOCKET_NAME)) <= _LONGEST_SOCKET_PATH and _PLAIN_PATH.fullmatch(str(cluster)):
        yield Address(cluster)
        return
    # TMPDIR may be too long as well. The lock keeps systemd-tmpfiles from removing the link.
    with tempfile.TemporaryDirectory(prefix="onceward-", dir="/tmp") as private, locked(Path(private)):
        link = Path(private, "postgres")
        link.symlink_to(cluster)
        yield Address(link)
