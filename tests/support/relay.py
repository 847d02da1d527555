"""Relays on loopback: to the test database for nodes, which take no socket file, and to any port."""

import asyncio
from contextlib import closing, contextmanager
from urllib.parse import parse_qsl, unquote, urlsplit

_TLS_REQUEST_BYTES = 8


class Relay:
    """The database on a loopback port. It can add TLS, and break."""

    def __init__(self, url):
        parts = urlsplit(url)
        self._address = {"host": parts.hostname, "port": parts.port or 5432, **dict(parse_qsl(parts.query))}
        self.login = {"user": parts.username, "password": unquote(parts.password or ""), "database": parts.path[1:]}
        self.tls = None
        self.breaks_at = None
        self.on_data = lambda data: None
        self.connections = 0

    async def serve(self, reader, writer):
        self.connections += 1
        if self.tls:
            await reader.readexactly(_TLS_REQUEST_BYTES)
            writer.write(b"S")
            try:
                await writer.start_tls(self.tls)
            except OSError:
                return
        host, port = self._address["host"], self._address["port"]
        if host.startswith("/"):
            answers, requests = await asyncio.open_unix_connection(f"{host}/.s.PGSQL.{port}")
        else:
            answers, requests = await asyncio.open_connection(host, port)
        await asyncio.gather(self._copy(reader, requests), self._copy(answers, writer), return_exceptions=True)

    async def _copy(self, reader, writer):
        try:
            while (data := await reader.read(65536)) and not (self.breaks_at and self.breaks_at in data):
                self.on_data(data)
                writer.write(data)
        finally:
            writer.close()


@contextmanager
def relayed(cluster, url):
    """Gives the data of a `postgres` credential for that database."""
    relay = Relay(url)
    door = cluster.wait(asyncio.start_server(relay.serve, "127.0.0.1", 0))
    try:
        yield {"host": "127.0.0.1", "port": door.sockets[0].getsockname()[1], **relay.login}
    finally:
        door.get_loop().call_soon_threadsafe(door.close)


@contextmanager
def cuttable(cluster, port):
    """Gives another loopback port for the server on `port`, and a way to end the connections that pass through it."""
    writers = []

    async def copy(reader, writer):
        writers.append(writer)
        with closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer), return_exceptions=True)

    async def cut():
        while writers:
            writers.pop().transport.abort()

    door = cluster.wait(asyncio.start_server(serve, "127.0.0.1", 0))
    try:
        yield door.sockets[0].getsockname()[1], lambda: cluster.wait(cut())
    finally:
        door.get_loop().call_soon_threadsafe(door.close)
        cluster.wait(cut())
