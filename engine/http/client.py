"""Sends a request once, and turns whatever happens into a result."""

import asyncio
import errno
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Self

import aiohttp
from multidict import CIMultiDictProxy

from engine.http.guard import AddressGuard
from engine.http.hops import BadRequest, Hop, first_hop, redirected
from engine.http.messages import Answer, NoAnswer, Request, Result, Secrets, content_of
from engine.http.oauth2 import OAuth2
from engine.http.redaction import redacted
from engine.values import Json

DEFAULT_TIMEOUT_SECONDS = 300
DEFAULT_MAX_REDIRECTS = 21
DEFAULT_MAX_RESPONSE_BYTES = 32 * 2**20

_MAX_CONNECTIONS = 2048
# Shorter than common servers keep an idle connection, so a request does not meet one that is just being closed.
_KEEP_ALIVE_SECONDS = 1.5
_MAX_HEADER_BYTES = 64 * 2**10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})

# Those of the call that this task is sending. They travel beside the request, and so stay out of the log.
trace_headers = ContextVar[Mapping[str, str] | None]("trace_headers", default=None)


class _Failed(Exception):
    def __init__(self, code: str, message: str, *, unsent: bool = False) -> None:
        self.result: NoAnswer = {"error": message, "code": code, "unsent": unsent}


class HttpClient:
    """Shared by all executions; an asynchronous context manager."""

    def __init__(self, guard: AddressGuard | None = None, max_response_bytes: int = DEFAULT_MAX_RESPONSE_BYTES) -> None:
        self.guard = guard or AddressGuard()
        self.max_response_bytes = max_response_bytes
        self.oauth2 = OAuth2(self.send)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=_MAX_CONNECTIONS, keepalive_timeout=_KEEP_ALIVE_SECONDS, socket_factory=self.guard.open_socket
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            middlewares=[_never_resend],
            headers={"User-Agent": "onceward"},
            skip_auto_headers=["content-type"],
            max_field_size=_MAX_HEADER_BYTES,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def send(self, request: Request, secrets: Secrets | None = None) -> Result:
        """Raises nothing: a timeout, a refused address or a malformed request is a result too."""
        seconds = request.get("timeout", DEFAULT_TIMEOUT_SECONDS)
        await self.guard.clearance()
        try:
            async with asyncio.timeout(seconds) as timeout:
                answer = await self._follow(first_hop(request, secrets), request, timeout)
        except TimeoutError:
            return _Failed("ECONNABORTED", f"timeout of {seconds * 1000:.0f}ms exceeded").result
        except BadRequest as error:
            return _Failed("ERR_INVALID_REQUEST", str(error), unsent=True).result
        except _Failed as failed:
            return failed.result
        return redacted(answer, secrets) if secrets and answer["status"] >= 300 else answer

    async def _follow(self, hop: Hop, request: Request, timeout: asyncio.Timeout) -> Answer:
        """aiohttp would follow redirects too, but it would take a credential's headers along to any host."""
        limit = request.get("max_redirects", DEFAULT_MAX_REDIRECTS)
        verify_tls = request.get("verify_tls", True)
        if (tracing := trace_headers.get()) and not any(name in hop.headers for name in tracing):
            hop.headers.update(tracing)
        answer = await self._exchange(hop, verify_tls)
        followed = 0
        while limit and answer["status"] in _REDIRECTS and "location" in answer["headers"]:
            if (followed := followed + 1) > limit:
                raise _Failed("ERR_TOO_MANY_REDIRECTS", f"the request was redirected more than {limit} times")
            await self._await_clearance(timeout)
            try:
                hop = redirected(hop, answer["status"], answer["headers"]["location"])
                answer = await self._exchange(hop, verify_tls)
            except BadRequest as error:
                raise _Failed("ERR_BAD_REDIRECT", str(error)) from None
            except _Failed as failed:
                failed.result["unsent"] = False  # the server that redirected may have acted
                raise
        return answer

    async def _await_clearance(self, timeout: asyncio.Timeout) -> None:
        """The wait is not the server's doing, so the request's clock stands still."""
        loop, deadline = asyncio.get_running_loop(), timeout.when()
        paused_at = loop.time()
        timeout.reschedule(None)
        await self.guard.clearance()
        timeout.reschedule(deadline and deadline + loop.time() - paused_at)

    async def _exchange(self, hop: Hop, verify_tls: bool) -> Answer:
        try:
            async with self._session.request(
                hop.method, hop.url, headers=hop.headers, data=hop.body or None, allow_redirects=False, ssl=verify_tls
            ) as response:
                return {
                    "status": response.status,
                    "reason": response.reason or "",
                    "headers": _headers(response.headers),
                    **content_of(await self._read(response)),
                }
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _failure(error, hop.url.host_port_subcomponent) from None

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        """Counts the bytes as they are decompressed."""
        body = bytearray()
        while chunk := await response.content.readany():
            body += chunk
            if len(body) > self.max_response_bytes:
                raise _Failed("ERR_TOO_LARGE", f"the answer is over the limit of {self.max_response_bytes:,} bytes")
        return bytes(body)


async def _never_resend(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """On these errors aiohttp repeats a GET, PUT or DELETE by itself, although the server may have acted on it."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _failure(error, request.url.host_port_subcomponent) from None


def _failure(error: Exception, host: str | None) -> _Failed:
    """In our own words, because aiohttp's may quote the URL, and its query may hold a credential."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return _Failed(
                "ERR_TLS_CERTIFICATE",
                f"the certificate of {host} is not trusted: {error.certificate_error}",
                unsent=True,
            )
        case aiohttp.ClientSSLError():
            return _Failed("EPROTO", f"the TLS handshake with {host} failed", unsent=True)
        case aiohttp.ClientConnectorDNSError():
            return _Failed("ENOTFOUND", f"the address of {host} was not found", unsent=True)
        case aiohttp.ClientConnectorError():
            code = errno.errorcode.get(error.errno or 0, "ECONNREFUSED")
            return _Failed(code, f"cannot connect to {host}: {error.strerror or error.os_error}", unsent=True)
        case aiohttp.ClientConnectionError() | OSError():
            return _Failed("ECONNRESET", f"{host} closed the connection without a complete answer")
        case ValueError():
            return _Failed("ERR_INVALID_REQUEST", f"the request to {host} is not valid HTTP", unsent=True)
    return _Failed("ERR_BAD_RESPONSE", f"the answer of {host} is cut short or is not valid HTTP")


def _headers(received: CIMultiDictProxy[str]) -> dict[str, Json]:
    headers: dict[str, Json] = {}
    for spelled, value in received.items():
        name = spelled.lower()
        if name == "set-cookie":
            headers.setdefault(name, []).append(value)
        else:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
