"""aiohttp's pool, with a bound on the sockets besides the one of each call. It has no public way to set that."""

import asyncio
import functools
import socket
import ssl
from collections.abc import Awaitable
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.connector import Connection
from aiohttp.tracing import Trace
from yarl import URL

from engine.http.heads import USER_AGENT
from engine.http.lookups import Lookups
from engine.http.proxies import Proxy

# Shorter than common servers keep an idle connection, so a request does not meet one that is just being closed.
_KEEP_ALIVE_SECONDS = 1.5
_NO_TIMEOUT = aiohttp.ClientTimeout()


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
        self._target = functools.lru_cache(maxsize=256)(_target)

    def connect_to(self, url: URL, tls: ssl.SSLContext | bool, proxy: Proxy | None) -> Awaitable[Connection]:
        """Release the connection after a whole answer, and otherwise close it."""
        return self.connect(self._target(url.origin(), tls, proxy), [], _NO_TIMEOUT)

    async def _get(self, key: ConnectionKey, traces: list[Trace]) -> Connection | None:
        """aiohttp would hand a call what came while the connection was idle: a stray answer, or an old timeout."""
        while (idle := await super()._get(key, traces)) and idle.protocol is not None and idle.protocol.should_close:
            idle.close()
        return idle

    def _release(self, key: ConnectionKey, protocol: ResponseHandler, *, should_close: bool = False) -> None:
        if protocol.transport and (should_close or protocol.transport.get_write_buffer_size()):
            protocol.transport.abort()  # a close would wait for a server that has stopped reading
            should_close = True
        protocol._parser = None  # without it, any further byte sets `should_close`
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


def _target(origin: URL, tls: ssl.SSLContext | bool, proxy: Proxy | None) -> aiohttp.ClientRequest:
    """aiohttp is told where to connect by a request. This one is never sent."""
    if proxy is None:
        return aiohttp.ClientRequest("GET", origin, ssl=tls)
    for_tunnel = {"Host": origin.host_port_subcomponent or "", "User-Agent": USER_AGENT, **proxy.headers}
    return aiohttp.ClientRequest("GET", origin, ssl=tls, proxy=proxy.url, proxy_headers=for_tunnel)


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
