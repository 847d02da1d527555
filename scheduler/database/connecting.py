"""Finds the primary among a URL's hosts, and whether a pooler stands in between."""

import asyncio
import json
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, TypeAlias

import asyncpg
import msgspec

import sql
from scheduler.database.url import DatabaseUrl, Host
from scheduler.errors import Unavailable

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[asyncpg.Record]

CONNECT_ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)

_NEXT_HOST_SECONDS = 0.25
_decode_json = msgspec.json.Decoder().decode


class _PooledConnection(asyncpg.Connection):
    async def _introspect_types(self, *args: object) -> object:
        """asyncpg turns `jit` off and on again around this look-up, and has no public way to keep it from that.

        Outside a transaction the two would reach different sessions, and leave `jit` off for the pooler's other users.
        """
        async with nullcontext() if self.is_in_transaction() else self.transaction():
            return await super()._introspect_types(*args)  # type: ignore[misc]


class Connector:
    def __init__(self, url: str, seconds: float) -> None:
        self._url = DatabaseUrl.parse(url)
        self._hosts = self._url.hosts  # the last one that served comes first
        self._seconds = self._url.connect_seconds or seconds
        self._poolers: set[Host] = set()

    @property
    def through_pooler(self) -> bool:
        """Known once a connection has been made."""
        return self._hosts[0] in self._poolers

    async def connect(self, *_: object, **__: object) -> "Connection":
        """Tries the hosts in order, each a moment after the last, so that a silent one does not hold up the others."""
        untried, reasons = list(self._hosts), {}
        attempts: dict[asyncio.Task[Connection], Host] = {}
        try:
            while untried or attempts:
                if untried:
                    host = untried.pop(0)
                    attempts[asyncio.create_task(self._connect_in_time(host))] = host
                timeout = _NEXT_HOST_SECONDS if untried else None
                done, _pending = await asyncio.wait(attempts, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                for attempt in done:
                    host = attempts.pop(attempt)
                    try:
                        connection = attempt.result()
                    except (Unavailable, *CONNECT_ERRORS) as error:
                        reasons[host] = reason_of(error)
                    else:
                        self._hosts = sorted(self._hosts, key=host.__ne__)
                        return connection
        finally:
            for attempt in attempts:
                attempt.cancel()
                attempt.add_done_callback(_discard)
        raise Unavailable("; ".join(f"{host}: {reasons[host]}" for host in self._url.hosts))

    async def _connect_in_time(self, host: Host) -> "Connection":
        async with asyncio.timeout(self._seconds):
            return await self._connect_to(host)

    async def _connect_to(self, host: Host) -> "Connection":
        """A pooler gives each transaction another session, so behind one no statement is kept prepared."""
        expects_pooler = host in self._poolers
        connection: Connection = await asyncpg.connect(
            self._url.dsn,
            host=host.name,
            port=host.port,
            statement_cache_size=0 if expects_pooler else 100,
            connection_class=_PooledConnection if expects_pooler else asyncpg.Connection,
        )
        try:
            async with connection.transaction():
                (session,) = await (await connection.prepare(sql.query("database.session"), name="")).fetch()
            if session["read_only"]:
                raise Unavailable("it is a standby, or read-only")
            # A pooler reports a made-up process id when a client connects.
            if expects_pooler or session["pid"] == connection.get_server_pid():
                await connection.set_type_codec("jsonb", schema="pg_catalog", encoder=json.dumps, decoder=_decode_json)
                if not expects_pooler:
                    await connection.execute(sql.query("database.commit_synchronously"))
                    with suppress(asyncpg.InvalidParameterValueError):  # Postgres on Windows cannot
                        await connection.execute(sql.query("database.watch_client"))
                return connection
        except BaseException:
            connection.terminate()
            raise
        connection.terminate()
        self._poolers.add(host)
        return await self._connect_to(host)


def reason_of(error: BaseException) -> str:
    return str(error) or "no answer in time"


def _discard(attempt: "asyncio.Task[Connection]") -> None:
    if not attempt.cancelled() and not attempt.exception():
        attempt.result().terminate()
