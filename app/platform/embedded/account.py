"""The system account that Postgres runs as. Postgres refuses to run as root, so root uses another existing account."""

import os
import pwd
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.platform.embedded.errors import EmbeddedPostgresError

_INHERITED_VARIABLES = ("PATH", "LD_LIBRARY_PATH")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_new_cluster(cls) -> "Account":
        if os.geteuid() != 0:
            return cls(os.geteuid(), os.getegid())
        for name in ("postgres", "nobody"):
            with suppress(KeyError):
                entry = pwd.getpwnam(name)
                return cls(entry.pw_uid, entry.pw_gid)
        raise EmbeddedPostgresError(
            "Postgres does not run as root, and there is no `postgres` or `nobody` account to run it as. "
            "Run Onceward as an ordinary user, or set ONCEWARD_DATABASE_URL."
        )

    @classmethod
    def owning(cls, cluster: Path) -> "Account":
        status = cluster.stat()
        if status.st_uid == 0:
            fit = cls.for_new_cluster()
            raise EmbeddedPostgresError(
                f"{cluster} belongs to root, and Postgres does not run as root. "
                f"Give it away with `chown -R {fit.uid}:{fit.gid}`."
            )
        return cls(status.st_uid, status.st_gid)

    @property
    def is_borrowed(self) -> bool:
        return os.geteuid() == 0

    def path_to(self, directory: Path, descriptor: int) -> str:
        """How a child that inherits `descriptor` names `directory`.

        A borrowed account may not pass through root's home, but /proc leads straight to an open directory.
        """
        shortcut = Path(f"/proc/self/fd/{descriptor}")
        return str(shortcut if self.is_borrowed and shortcut.exists() else directory)

    def spawn(
        self, command: Sequence[str | Path], *, output: int = subprocess.PIPE, keep: Sequence[int] = ()
    ) -> subprocess.Popen[str]:
        """Start a program out of reach of the terminal's Ctrl-C, and without our secrets or any PG* variable."""
        inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            errors="replace",
            pass_fds=keep,
            cwd="/",
            env={**inherited, "LC_ALL": "C", "TZ": "UTC"},
            start_new_session=True,
            user=self.uid if self.is_borrowed else None,
            group=self.gid if self.is_borrowed else None,
            extra_groups=[] if self.is_borrowed else None,
        )
