"""Postgres servers on loopback ports, for tests that set one up their own way or break it."""

import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import asyncpg

from app.platform.embedded.account import Account
from app.platform.embedded.binaries import find_binaries
from app.platform.embedded.cluster import SUPERUSER, create_cluster
from tests.support.postgres import query
from tests.support.programs import free_port, installed
from tests.support.servers import self_signed
from tests.support.waiting import eventually

_ACCESS = f"""
host replication,all {SUPERUSER} 127.0.0.1/32 trust
hostssl all all 127.0.0.1/32 scram-sha-256
"""


class Site:
    """A folder that the servers' account can enter. Every role but the superuser needs TLS and a password."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self._account = folder, stack, Account.for_new_cluster()
        self.programs = find_binaries(self._account).directory
        self.certificate = folder / "localhost.pem"
        self_signed(self.certificate)
        self.certificate.chmod(0o600)
        create_cluster(folder / "template")
        (folder / "template" / "pg_hba.conf").write_text(_ACCESS)
        self._hand_over(folder)

    def postgres(self, follows=None):
        port = free_port()
        data = self._folder / str(port)
        shutil.copytree(self._folder / "template", data)
        settings = {"port": port, "listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"}
        settings |= {"ssl": "on", "ssl_cert_file": self.certificate, "ssl_key_file": self.certificate}
        if follows:
            (data / "standby.signal").touch()
            settings["primary_conninfo"] = f"host=127.0.0.1 port={follows.port} user={SUPERUSER}"
        options = (f"--{name}={value}" for name, value in settings.items())
        self._hand_over(data)
        return self._run(port, signal.SIGQUIT, self.programs / "postgres", "-D", data, *options)

    def pgbouncer(self, postgres, role, password, mode="transaction"):
        """Its sessions take turns, so whatever leans on one soon meets another."""
        program, port = installed("pgbouncer"), free_port()
        users, settings = self._folder / f"{port}.txt", self._folder / f"{port}.ini"
        users.write_text(f'"{role}" "{password}"\n"{SUPERUSER}" ""\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\nserver_tls_sslmode = require\n"
            f"pool_mode = {mode}\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        self._hand_over(users, settings)
        return self._run(port, signal.SIGKILL, program, settings)

    def _hand_over(self, *paths):
        """Never the files of a server that runs, which come and go."""
        subprocess.run(["chown", "-R", f"{self._account.uid}:{self._account.gid}", *paths], check=True)

    def _run(self, port, deadly_signal, *command):
        log = self._folder / f"{port}.log"
        with log.open("w") as output:
            running = Running(self._account.spawn(command, output=output.fileno()), port, deadly_signal)
        self._stack.callback(running.crash)

        def answers():
            assert running.process.poll() is None, log.read_text()
            with suppress(OSError, asyncpg.PostgresError):
                return running.query("select true")

        eventually(answers)
        return running


class Running:
    def __init__(self, process, port, deadly_signal):
        self.process, self.port, self._deadly_signal = process, port, deadly_signal

    def url(self, database="postgres"):
        return f"postgresql://{SUPERUSER}@127.0.0.1:{self.port}/{database}"

    def query(self, statement, database="postgres"):
        return query(self.url(database), statement)

    def crash(self):
        self.process.send_signal(self._deadly_signal)
        self.process.wait()


@contextmanager
def own_site():
    with tempfile.TemporaryDirectory(prefix="onceward-test-") as folder, ExitStack() as stack:
        yield Site(Path(folder), stack)
