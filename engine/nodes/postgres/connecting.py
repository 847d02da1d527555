"""Opens a connection to the address that the guard has seen, and to no other."""

import functools
import ssl
from collections.abc import Mapping
from typing import Any, TypeAlias

import asyncpg

from engine.http import AddressGuard
from engine.nodes.conversion import as_text
from engine.nodes.postgres.columns import Interval
from engine.values import Json

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"


async def connect(data: Mapping[str, Json], guard: AddressGuard) -> Connection:
    """`data` is the credential's. Each setting is given, so that none is taken from this process's environment.

    The host is always looked up as a name, so it cannot be the socket of the database that holds the log.
    """
    host, port = as_text(data.get("host")).strip() or "localhost", int(data.get("port") or 5432)
    verify = not data.get("allowUnauthorizedCerts")
    tls = _tls_context(host, verify) if data.get("ssl", "disable") != "disable" or not verify else False
    connection = await asyncpg.connect(
        host=await guard.addresses_of(host, port),
        port=port,
        user=as_text(data.get("user")) or "postgres",
        password=as_text(data.get("password")),
        database=as_text(data.get("database")) or "postgres",
        ssl=tls,
        statement_cache_size=0,  # so that a pooler in transaction mode works
        # With a space, it would pass for an instance's own session, which is ended when it falls silent.
        server_settings={"application_name": "onceward-workflow"},
    )
    await connection.set_type_codec("interval", schema="pg_catalog", encoder=tuple, decoder=Interval, format="tuple")
    return connection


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
