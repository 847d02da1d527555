"""A primary with a synchronous standby. Either can be killed, and the standby promoted."""

import asyncio
import itertools
import os
import shutil
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import Popen
from typing import NamedTuple

import asyncpg
import psutil

from app.platform.embedded.account import Account
from app.platform.embedded.binaries import find_binaries
from app.platform.embedded.cluster import SUPERUSER, create_cluster
from tests.support.waiting import soon

OUTAGES = (OSError, asyncpg.PostgresConnectionError, asyncpg.OperatorInterventionError, asyncpg.InterfaceError)


class _Server(NamedTuple):
    port: int  # only names the socket file and the directory
    process: Popen


class Postgres:
    def __init__(self, logs):
        self._logs = logs
        self._account = Account.for_new_cluster()
        self._programs = find_binaries(self._account).directory
        self._ports = itertools.count(1)
        self._processes = []

    @asynccontextmanager
    async def running(self):
        with tempfile.TemporaryDirectory(prefix="onceward-chaos-data-") as folder:
            self._folder = Path(folder)
            os.chown(folder, self._account.uid, self._account.gid)
            try:
                port = next(self._ports)
                await asyncio.to_thread(create_cluster, self._folder / str(port))
                self._primary = self._start(port)
                await self.ask("create table pulse (at timestamptz)")
                await self.ask("create table payments (id text primary key)")
                await self.add_standby()
                yield self
            finally:
                for process in self._processes:
                    await _kill(process)

    @property
    def socket(self):
        return str(self._folder / f".s.PGSQL.{self._primary.port}")

    @property
    def url(self):
        return self._url_of(self._primary)

    @asynccontextmanager
    async def connection(self, server=None):
        """Waits for the server to be there."""

        async def connect():
            with suppress(*OUTAGES):
                return await asyncpg.connect(self._url_of(server or self._primary))

        connection = await soon(connect)
        try:
            yield connection
        finally:
            connection.terminate()

    async def ask(self, statement, server=None):
        async with self.connection(server) as connection:
            return await connection.fetchval(statement)

    async def crash(self, seconds_down):
        """Returns when it commits again, which takes the standby too."""
        await _kill(self._primary.process)
        await asyncio.sleep(seconds_down)
        for stale in (self._folder / str(self._primary.port) / "postmaster.pid", Path(f"{self.socket}.lock")):
            stale.unlink()
        self._primary = self._start(self._primary.port)
        await self.ask("insert into pulse values (now())")

    async def fail_over(self, seconds_down):
        """The new primary commits alone until `add_standby`."""
        lost = self._primary
        await _kill(lost.process)
        await asyncio.sleep(seconds_down)
        await self._require_standby("", self._standby)
        if not await self.ask("select pg_promote()", self._standby):
            raise RuntimeError("the standby was not promoted")
        self._primary = self._standby
        await asyncio.to_thread(shutil.rmtree, self._folder / str(lost.port))

    async def add_standby(self):
        port = next(self._ports)
        # The slot keeps the WAL that the standby has yet to fetch.
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest", "--create-slot"]
        backup = self._spawn(
            "pg_basebackup", port, "-d", self.url, "-D", self._folder / str(port), f"--slot=standby{port}", *options
        )
        if await asyncio.to_thread(backup.wait):
            raise RuntimeError(f"pg_basebackup failed: see postgres-{port}.log")
        self._standby = self._start(port)
        await soon(lambda: self.ask("select state = 'streaming' from pg_stat_replication"))
        await self._require_standby("*", self._primary)
        await soon(lambda: self.ask("select sync_state = 'sync' from pg_stat_replication"))
        await self.ask("insert into pulse values (now())")

    async def _require_standby(self, names, server):
        await self.ask(f"alter system set synchronous_standby_names = '{names}'", server)
        await self.ask("select pg_reload_conf()", server)

    def _start(self, port):
        # Checkpoints bound the time that a crash takes, and a standby soon looks for its primary again.
        settings = ["--max_wal_size=128MB", "--wal_retrieve_retry_interval=100ms", "--max_connections=200"]
        place = ["-D", self._folder / str(port), "-k", self._folder, "-p", str(port)]
        return _Server(port, self._spawn("postgres", port, *place, *settings))

    def _spawn(self, program, port, *arguments):
        with (self._logs / f"postgres-{port}.log").open("a") as log:
            self._processes.append(self._account.spawn([self._programs / program, *arguments], output=log.fileno()))
        return self._processes[-1]

    def _url_of(self, server):
        return f"postgresql://{SUPERUSER}@/postgres?host={self._folder}&port={server.port}"


async def _kill(process):
    """With all its children, as a power cut would."""
    if process.poll() is not None:
        return
    parent = psutil.Process(process.pid)
    parent.suspend()  # so that it starts no more of them
    family = [*parent.children(), parent]
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()

    async def all_gone():
        return not any(map(_is_alive, family))

    await soon(all_gone)
    process.wait()


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
