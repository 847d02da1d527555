"""One request and its answer on the wire, straight to the server or through the operator's proxy.

aiohttp connects, writes heads and parses answers. Its session is not used: that repeats a request which a server may
have acted on, and takes over 5% of an execution's time for redirects, cookies and timeouts, which are done elsewhere.
"""

import asyncio
import errno
import functools
import os
import ssl
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import cast

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError

from engine.history.model_calls import is_stream
from engine.http.compression import Corrupt, TooLarge, decompress
from engine.http.connections import SMALL_ANSWER_BYTES, current_room
from engine.http.connector import Connector
from engine.http.guard import AddressGuard
from engine.http.heads import answer_head, request_head
from engine.http.hops import Hop
from engine.http.messages import Answer, NoAnswer, content_of
from engine.http.proxies import BadProxy, Proxies, Proxy
from engine.http.redaction import MARK
from engine.model.values import LARGE_BYTES, Json
from engine.threads import compute

_MAX_HEADERS = 1000
_MAX_HEADER_BYTES = 64 * 2**10
_DECOMPRESSED_INLINE_BYTES = 4096
_PIECE_BYTES = 64 * 2**10  # of a request's body
_READ_BUFFER_BYTES = 32 * 2**10  # what an answer that waits for room holds, apart from one read of the socket

# If this task's call is answered with a stream, it is handed the head, and then each piece as it comes.
stream_listener = ContextVar[Callable[[Json], None] | None]("stream_listener", default=None)


class Failed(Exception):
    def __init__(self, code: str, message: str, *, unsent: bool = False) -> None:
        self.result: NoAnswer = {"error": message, "code": code, "unsent": unsent}


class Transport:
    def __init__(self, guard: AddressGuard, proxies: Proxies, max_response_bytes: int, spare_sockets: int) -> None:
        self._guard = guard
        self._proxies = proxies
        self._max_response_bytes = max_response_bytes
        spare = spare_sockets // 4  # each of the two connectors has two uses for them
        self._direct = Connector(guard.lookups, guard.open_socket, spare)
        # It connects to proxies only. The operator has chosen those, so they may be where workflows must not go.
        self._proxied = Connector(guard.lookups, None, spare)

    async def close(self) -> None:
        await self._direct.close()
        await self._proxied.close()

    async def exchange(self, hop: Hop, verify_tls: bool) -> Answer:
        """Raises Failed if no whole answer comes."""
        host, is_tls = hop.url.host_port_subcomponent, hop.url.scheme == "https"
        proxy = await self._proxy_for(hop) if self._proxies else None
        reader = None if is_tls else proxy  # in a tunnel, the proxy's login would reach the server
        needs_tls = is_tls or (proxy is not None and proxy.url.scheme == "https")
        tls = verify_tls and (_tls_context() if needs_tls else True)
        connection = None
        try:
            sent = request_head(hop, reader)
            connection = await (self._proxied if proxy else self._direct).connect_to(hop.url, tls, proxy)
            head, body = await self._ask(connection, hop, sent)
            if encoding := head["headers"].get("content-encoding"):
                body = await self._decompressed(body, encoding)
            for value in reader.headers.values() if reader else ():  # it may pass its login on, or quote it
                body = body.replace(value.partition(" ")[2].encode(), MARK.encode())
            content = content_of(body) if len(body) <= LARGE_BYTES else await compute(content_of, body)
            return cast(Answer, {**head, **content})
        except TooLarge:
            limit = self._max_response_bytes
            raise Failed("ERR_TOO_LARGE", f"the answer is over the limit of {limit:,} bytes") from None
        except Corrupt as error:
            raise Failed("ERR_BAD_RESPONSE", f"the answer of {host} cannot be read: {error}") from None
        except aiohttp.SocketTimeoutError:
            raise Failed("ETIMEDOUT", f"{host} sent nothing for {hop.silence_timeout:g} s") from None
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError) as error:
            raise _failure(error, host, proxied=proxy is not None, connected=connection is not None) from None

    async def _proxy_for(self, hop: Hop) -> Proxy | None:
        """The guard sees no socket to a server behind a proxy, so it is asked here."""
        host = hop.url.host_port_subcomponent
        try:
            if proxy := self._proxies.for_url(hop.url):
                await self._guard.check_host(hop.url.raw_host or "")
        except BadProxy as error:
            raise Failed("ERR_PROXY", str(error), unsent=True) from None
        except PermissionError as error:
            raise Failed("EACCES", f"cannot connect to {host}: {error.strerror}", unsent=True) from None
        except (OSError, ValueError):
            raise Failed("ENOTFOUND", f"the address of {host} was not found", unsent=True) from None
        return proxy

    async def _ask(self, connection: Connection, hop: Hop, head: bytes) -> tuple[dict[str, Json], bytes]:
        """It reads while a large body leaves, since a server may answer without reading that."""
        protocol, upload = cast(ResponseHandler, connection.protocol), None
        try:
            _begin(protocol, hop, head)
            if len(hop.body) > _PIECE_BYTES:
                upload = asyncio.create_task(_upload(protocol, memoryview(hop.body)[_PIECE_BYTES:]))
            answer = await self._read(protocol)
            if upload is None or upload.done():
                connection.release()
            return answer
        finally:
            if upload:
                upload.cancel()
            connection.close()  # unless it is released

    async def _read(self, protocol: ResponseHandler) -> tuple[dict[str, Json], bytes]:
        message, content = await protocol.read()
        while 100 <= message.code < 200 and message.code != 101:  # these only report progress
            protocol.start_timeout()
            message, content = await protocol.read()
        head, body, listener = answer_head(message), bytearray(), stream_listener.get()
        if listener := listener if listener and is_stream(head) and "content-encoding" not in head["headers"] else None:
            listener(head)
        expected = min(int(message.headers.get("content-length", 0)), self._max_response_bytes)
        while chunk := await content.readany():
            body += chunk
            if len(body) > self._max_response_bytes:
                raise TooLarge
            if listener:
                listener(content_of(chunk))
            if max(len(body), expected) > SMALL_ANSWER_BYTES and (room := current_room.get()):
                await room.hold_answer(len(body), expected)
        return head, bytes(body)

    async def _decompressed(self, body: bytes, encoding: str) -> bytes:
        if len(body) > _DECOMPRESSED_INLINE_BYTES:
            return await compute(decompress, body, encoding, self._max_response_bytes)
        return decompress(body, encoding, self._max_response_bytes)


def _begin(protocol: ResponseHandler, hop: Hop, head: bytes) -> None:
    """Sends the head with the first piece of the body."""
    if protocol.transport is None or protocol.transport.is_closing():
        raise ConnectionResetError
    protocol.set_response_params(
        skip_payload=hop.method.upper() == "HEAD",
        read_until_eof=True,
        auto_decompress=False,  # it knows neither x-gzip nor layers, and takes a gzip that is cut short for whole
        read_timeout=hop.silence_timeout,
        read_bufsize=_READ_BUFFER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
        max_headers=_MAX_HEADERS,
    )
    protocol.transport.write(head + hop.body[:_PIECE_BYTES])
    protocol.start_timeout()


async def _upload(protocol: ResponseHandler, rest: memoryview) -> None:
    """Goes at the server's pace, so that no buffer holds a copy of the body. A server that reads is not silent."""
    with suppress(ConnectionError):  # the reader meets it too
        while rest and protocol.transport and not protocol.transport.is_closing():
            protocol.transport.write(rest[:_PIECE_BYTES])
            rest = rest[_PIECE_BYTES:]
            protocol.start_timeout()
            await protocol._drain_helper()
            await asyncio.sleep(0)  # that returns at once while the socket takes all, or is lost beneath TLS


def _tls_context() -> ssl.SSLContext:
    return _cached_tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@functools.cache
def _cached_tls_context(*_variables: str | None) -> ssl.SSLContext:
    """OpenSSL reads the variables itself. aiohttp's own context has them as they were when it was imported."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


def _failure(error: Exception, host: str | None, *, proxied: bool, connected: bool) -> Failed:
    """aiohttp's own messages may quote the URL, whose query may hold a credential."""
    peer = f"the proxy for {host}" if proxied else host
    either = f"{host} or its proxy" if proxied else host
    match error:
        case aiohttp.ClientConnectorCertificateError():
            cause = f"{error.certificate_error}{_certificate_file_problem()}"
            return Failed("ERR_TLS_CERTIFICATE", f"the certificate of {either} is not trusted: {cause}", unsent=True)
        case aiohttp.ClientSSLError():
            return Failed("EPROTO", f"the TLS handshake with {either} failed", unsent=True)
        case aiohttp.ClientConnectorDNSError():
            return Failed("ENOTFOUND", f"the address of {peer} was not found", unsent=True)
        case aiohttp.ClientConnectorError():
            code = errno.errorcode.get(error.errno or 0, "ECONNREFUSED")
            return Failed(code, f"cannot connect to {peer}: {error.strerror or error.os_error}", unsent=True)
        case aiohttp.ClientHttpProxyError():
            return Failed("ERR_PROXY", f"the proxy answered {error.status} when asked for {host}", unsent=True)
        case aiohttp.ClientConnectionError() | OSError():
            return Failed("ECONNRESET", f"{either} closed the connection without a complete answer")
        case ValueError() if not connected:
            return Failed("ERR_INVALID_REQUEST", f"the request to {host} is not valid HTTP", unsent=True)
        case HttpProcessingError() if error.message.startswith(("Too many headers", "Got more than")):
            limit = f"{_MAX_HEADERS:,} headers of {_MAX_HEADER_BYTES:,} bytes each"
            return Failed("ERR_TOO_LARGE", f"the answer is over the limit of {limit}")
    return Failed("ERR_BAD_RESPONSE", f"the answer of {host} is cut short or is not valid HTTP")


def _certificate_file_problem() -> str:
    """OpenSSL ignores a file that it cannot read."""
    path = os.environ.get("SSL_CERT_FILE")
    return "; SSL_CERT_FILE names a file that cannot be read" if path and not os.access(path, os.R_OK) else ""
