"""One request and its answer on the wire, straight to the server or through the operator's proxy."""

import errno
import functools
import os
import ssl
from collections.abc import Iterable
from typing import cast

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from aiohttp.connector import Connection
from aiohttp.http import StreamWriter

from engine.history.model_calls import is_stream
from engine.http.answers import answer_room, stream_listener
from engine.http.compression import Corrupt, TooLarge, decompress
from engine.http.connector import Connector
from engine.http.guard import AddressGuard
from engine.http.hops import Hop
from engine.http.messages import Answer, NoAnswer, content_of
from engine.http.proxies import BadProxy, Proxies, Proxy
from engine.http.redaction import MARK
from engine.model.text import decode_header
from engine.model.values import Json
from engine.threads import compute, compute_on

_MAX_HEADERS = 1000
_MAX_HEADER_BYTES = 64 * 2**10
_DECOMPRESSED_INLINE_BYTES = 4096
_READ_BUFFER_BYTES = 32 * 2**10  # what an answer that waits for room holds, apart from one read of the socket


class Failed(Exception):
    def __init__(self, code: str, message: str, *, unsent: bool = False) -> None:
        self.result: NoAnswer = {"error": message, "code": code, "unsent": unsent}


class Transport:
    def __init__(self, guard: AddressGuard, proxies: Proxies, max_response_bytes: int, spare_sockets: int) -> None:
        self._guard = guard
        self._proxies = proxies
        self._max_response_bytes = max_response_bytes
        spare = spare_sockets // 4  # each of the two connectors has two uses for them
        self._direct = _aiohttp_client(Connector(guard.lookups, guard.open_socket, spare))
        # It connects to proxies only. The operator has chosen those, so they may be where workflows must not go.
        self._proxied = _aiohttp_client(Connector(guard.lookups, None, spare))

    async def close(self) -> None:
        await self._direct.close()
        await self._proxied.close()

    async def exchange(self, hop: Hop, verify_tls: bool) -> Answer:
        """Raises Failed if no whole answer comes."""
        host, proxy = hop.url.host_port_subcomponent, await self._proxy_for(hop)
        is_tls = hop.url.scheme == "https"
        headers = hop.headers.copy()
        login = proxy.headers if proxy and not is_tls else {}  # in a tunnel it would reach the server
        headers.update(login)
        needs_tls = is_tls or (proxy is not None and proxy.url.scheme == "https")
        try:
            async with (self._proxied if proxy else self._direct).request(
                hop.method,
                hop.url,
                headers=headers,
                data=hop.body or None,
                allow_redirects=False,
                timeout=_timeout(hop.silence_timeout),
                ssl=verify_tls and (_tls_context() if needs_tls else True),
                proxy=proxy.url if proxy else None,
                proxy_headers=proxy.headers if proxy else None,
            ) as response:
                reason = decode_header((response.reason or "").encode(errors="surrogateescape"))
                head = {"status": response.status, "reason": reason, "headers": _headers(response.raw_headers)}
                body = await self._read(response, head)
                for value in login.values():  # a proxy may pass it on, or quote it with any status
                    body = body.replace(value.partition(" ")[2].encode(), MARK.encode())
                return cast(Answer, {**head, **await compute_on(body, content_of, body)})
        except TooLarge:
            limit = self._max_response_bytes
            raise Failed("ERR_TOO_LARGE", f"the answer is over the limit of {limit:,} bytes") from None
        except Corrupt as error:
            raise Failed("ERR_BAD_RESPONSE", f"the answer of {host} cannot be read: {error}") from None
        except aiohttp.SocketTimeoutError:
            raise Failed("ETIMEDOUT", f"{host} sent nothing for {hop.silence_timeout:g} s") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _failure(error, host, proxied=proxy is not None) from None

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

    async def _read(self, response: aiohttp.ClientResponse, head: Json) -> bytes:
        body, room, listener = bytearray(), answer_room.get(), stream_listener.get()
        if listener := listener if listener and is_stream(head) and "content-encoding" not in head["headers"] else None:
            listener(head)
        while chunk := await response.content.readany():
            body += chunk
            if len(body) > self._max_response_bytes:
                raise TooLarge
            if listener:
                listener(content_of(chunk))
            if room:
                await room.grow_to(len(body), min(response.content_length or 0, self._max_response_bytes))
        if not (encoding := head["headers"].get("content-encoding")):
            return bytes(body)
        if len(body) > _DECOMPRESSED_INLINE_BYTES:
            return await compute(decompress, bytes(body), encoding, self._max_response_bytes)
        return decompress(bytes(body), encoding, self._max_response_bytes)


def _aiohttp_client(connector: Connector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        request_class=_Latin1Request,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        middlewares=[_never_resend],
        headers={"User-Agent": "onceward"},
        skip_auto_headers=["content-type"],
        auto_decompress=False,  # it knows neither x-gzip nor layers, and takes a gzip that is cut short for whole
        read_bufsize=_READ_BUFFER_BYTES,
        max_headers=_MAX_HEADERS,
        max_field_size=_MAX_HEADER_BYTES,
    )


@functools.lru_cache(maxsize=16)
def _timeout(silence: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_read=silence)


def _tls_context() -> ssl.SSLContext:
    return _cached_tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@functools.cache
def _cached_tls_context(*_variables: str | None) -> ssl.SSLContext:
    """OpenSSL reads the variables itself. aiohttp's own context has them as they were when it was imported."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    return context


class _Latin1Request(aiohttp.ClientRequest):
    """Servers read headers as Latin-1. aiohttp can write only UTF-8, so the head is recoded before it leaves."""

    async def send(self, conn: Connection) -> aiohttp.ClientResponse:
        if self._body is None and not all(value.isascii() for value in self.headers.values()):
            self._body = aiohttp.BytesPayload(b"")  # without a body, `write_bytes` is not called
        return await super().send(conn)

    async def write_bytes(
        self, writer: AbstractStreamWriter, conn: Connection, content_length: int | None = None
    ) -> None:
        stream = cast(StreamWriter, writer)
        if stream._headers_buf and not stream._headers_buf.isascii():
            stream._headers_buf = b"\r\n".join(map(_in_latin_1, stream._headers_buf.split(b"\r\n")))
        await super().write_bytes(writer, conn, content_length)


def _in_latin_1(line: bytes) -> bytes:
    """A header that does not fit stays UTF-8."""
    try:
        return line.decode().encode("latin-1")
    except UnicodeEncodeError:
        return line


async def _never_resend(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """On these errors aiohttp repeats a GET, PUT or DELETE by itself, although the server may have acted on it."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _failure(error, request.url.host_port_subcomponent, proxied=request.proxy is not None) from None


def _failure(error: Exception, host: str | None, *, proxied: bool) -> Failed:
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
        case ValueError():
            return Failed("ERR_INVALID_REQUEST", f"the request to {host} is not valid HTTP", unsent=True)
        case aiohttp.ClientResponseError() if error.message.startswith(("Too many headers", "Got more than")):
            limit = f"{_MAX_HEADERS:,} headers of {_MAX_HEADER_BYTES:,} bytes each"
            return Failed("ERR_TOO_LARGE", f"the answer is over the limit of {limit}")
    return Failed("ERR_BAD_RESPONSE", f"the answer of {host} is cut short or is not valid HTTP")


def _certificate_file_problem() -> str:
    """OpenSSL ignores a file that it cannot read."""
    path = os.environ.get("SSL_CERT_FILE")
    return "; SSL_CERT_FILE names a file that cannot be read" if path and not os.access(path, os.R_OK) else ""


def _headers(received: Iterable[tuple[bytes, bytes]]) -> dict[str, Json]:
    values: dict[str, list[str]] = {}
    for name, value in received:
        values.setdefault(decode_header(name).lower(), []).append(decode_header(value))
    return {name: each if name == "set-cookie" else ", ".join(each) for name, each in values.items()}
