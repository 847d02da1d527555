"""Bounds the sockets that aiohttp opens besides the one of each call. It has no public way to do that."""

import asyncio
import socket
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey

from engine.http.lookups import Lookups

# Shorter than common servers keep an idle connection, so a request does not meet one that is just being closed.
_KEEP_ALIVE_SECONDS = 1.5


class Connector(aiohttp.TCPConnector):
    """At most `spare` sockets are idle, and as many try a host's further addresses while its first does not answer."""

    def __init__(self, lookups: Lookups, open_socket: aiohttp.SocketFactoryType | None, spare: int) -> None:
        super().__init__(
            limit=0,  # calls wait for the budget instead
            keepalive_timeout=_KEEP_ALIVE_SECONDS,
            socket_factory=open_socket,
            resolver=_Resolver(lookups),
            use_dns_cache=False,  # it would make one workflow wait for a lookup that waits for another's budget
        )
        self._spare = spare
        self._racing = 0

    def _release(self, key: ConnectionKey, protocol: ResponseHandler, *, should_close: bool = False) -> None:
        if protocol.transport and protocol.transport.get_write_buffer_size():
            protocol.transport.abort()  # a close would wait for a server that has stopped reading
            should_close = True
        is_full = sum(map(len, self._conns.values())) >= self._spare
        super()._release(key, protocol, should_close=should_close or is_full)

    async def _create_connection(self, *args: Any, **options: Any) -> ResponseHandler:
        """At the end of a socket, uvloop drops what it has not yet decrypted. So it must not read ahead of that."""
        protocol = await super()._create_connection(*args, **options)
        if limit_reading := getattr(protocol.transport, "set_read_buffer_limits", None):  # only with TLS
            limit_reading(high=1, low=0)
        return protocol

    async def _wrap_create_connection(
        self, *args: Any, addr_infos: list[aiohttp.AddrInfoType], **options: Any
    ) -> tuple[asyncio.Transport, ResponseHandler]:
        """If these addresses fail, aiohttp goes on to the rest."""
        racing = min(len(addr_infos) - 1, self._spare - self._racing)
        self._racing += racing
        try:
            return await super()._wrap_create_connection(*args, addr_infos=addr_infos[: 1 + racing], **options)
        finally:
            self._racing -= racing


class _Resolver(AbstractResolver):
    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=socket.IPPROTO_TCP,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in await self._lookups.addresses_of(host, reuse="addresses")
        ]

    async def close(self) -> None:
        pass
