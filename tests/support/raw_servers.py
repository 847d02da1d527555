"""Servers on loopback that work on bytes: one whose answers no framework would write, and a forward proxy."""

import asyncio
import contextlib

from yarl import URL


@contextlib.asynccontextmanager
async def _listening(handle):
    """Gives the address, and the head of each request that has come."""
    heads = []

    async def connected(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            await handle(heads[-1], reader, writer)

    async with await asyncio.start_server(connected, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


@contextlib.asynccontextmanager
async def answering(status=b"200 OK", headers=(), body=b""):
    """Gives its URL."""

    async def handle(head, reader, writer):
        lines = [b"HTTP/1.1 " + status, *headers, b"connection: close", b"content-length: %d" % len(body), b"", body]
        writer.write(b"\r\n".join(lines))
        await writer.drain()

    async with _listening(handle) as (address, _):
        yield f"http://{address}"


def proxying(server_url):
    """Takes every request to that one server, whatever host it names, and changes no header."""
    server = URL(server_url)

    async def handle(head, reader, writer):
        server_reader, server_writer = await asyncio.open_connection(server.host, server.port)
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            server_writer.write(head)
        await asyncio.gather(_copy(reader, server_writer), _copy(server_reader, writer))

    return _listening(handle)


async def _copy(reader, writer):
    with contextlib.closing(writer):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
