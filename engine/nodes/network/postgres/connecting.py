"""Opens a connection to the address that the guard has seen, and to no other."""

import functools
import socket
import ssl
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any, TypeAlias

import asyncpg

from engine.http import AddressGuard
from engine.model.conversion import as_text
from engine.model.values import Json
from engine.nodes.network.postgres.column_types import BUILT_IN

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

# A peer that has vanished is noticed within a minute. The names are those of Postgres's own settings.
KEEPALIVE = {"idle": 30, "interval": 10, "count": 3}


async def connect(data: Mapping[str, Json], guard: AddressGuard) -> Connection:
    """`data` is the credential's. Each setting is given, so that none is taken from this process's environment.

    The host is always looked up as a name, so it cannot be the socket of the database that holds the log.
    """
    host, port = _host_and_port(data)
    verify = not data.get("allowUnauthorizedCerts")
    tls = _tls_context(host, verify) if data.get("ssl", "disable") != "disable" or not verify else False
    connection = await asyncpg.connect(
        host=await guard.addresses_of(host),
        port=port,
        user=as_text(data.get("user")) or "postgres",
        password=as_text(data.get("password")),
        database=as_text(data.get("database")) or "postgres",
        ssl=tls,
        connection_class=_TextConnection,
        statement_cache_size=0,  # so that a pooler in transaction mode works
        # With a space, it would pass for an instance's own session, which is ended when it falls silent.
        server_settings={"application_name": "onceward-workflow"},
    )
    connection.exchange_as_text(BUILT_IN)
    connection.keep_alive()
    return connection


def address_of(data: Mapping[str, Json]) -> str:
    return ":".join(map(str, _host_and_port(data)))


def _host_and_port(data: Mapping[str, Json]) -> tuple[str, int]:
    return as_text(data.get("host")).strip() or "localhost", int(data.get("port") or 5432)


class _TextConnection(asyncpg.Connection):
    """Every value travels as Postgres's own text, since Python's types cannot hold all that Postgres's can.

    asyncpg has no public way to ask for that, or to reach its socket.
    """

    def exchange_as_text(self, oids: Iterable[int]) -> None:
        settings: Any = self.get_settings()
        for oid in oids:
            settings.add_python_codec(oid, str(oid), "", [], "scalar", str, str, "text")

    async def _introspect_types(self, oids: Iterable[int], _timeout: object) -> object:
        """Called for the types that have no codec. The answer says that there is nothing more to register."""
        self.exchange_as_text(oids)
        return [], SimpleNamespace(name="")

    def keep_alive(self) -> None:
        """Without it, a statement whose server has vanished would wait for ever."""
        tcp = self._transport.get_extra_info("socket")  # type: ignore[attr-defined]
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        options = {
            "TCP_KEEPIDLE": KEEPALIVE["idle"],
            "TCP_KEEPALIVE": KEEPALIVE["idle"],  # its name on macOS
            "TCP_KEEPINTVL": KEEPALIVE["interval"],
            "TCP_KEEPCNT": KEEPALIVE["count"],
            "TCP_USER_TIMEOUT": 60_000,  # no probes are sent while data is unacknowledged
        }
        for name, value in options.items():
            if hasattr(socket, name):
                tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


class _NamedContext(ssl.SSLContext):
    """asyncpg is given addresses, but the certificate is for the host's name."""

    host: str

    def wrap_bio(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO, *_: Any, **__: Any) -> ssl.SSLObject:
        return super().wrap_bio(incoming, outgoing, server_hostname=self.host)


@functools.lru_cache(maxsize=32)
def _tls_context(host: str, verify: bool) -> ssl.SSLContext:
    context = _NamedContext(ssl.PROTOCOL_TLS_CLIENT)
    context.host = host
    if verify:
        context.load_default_certs()
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
