"""One instance's way to whichever Postgres is the primary, and the ways in which it breaks."""

import asyncio

_TRANSACTION_OVER = b"Z\0\0\0\x05I"  # ReadyForQuery, idle
_PARSE = b"P"


class Proxy:
    def __init__(self, postgres):
        self.postgres = postgres
        self.links = set()
        self.doomed_types = set()  # the next commit of an event of each type loses its answer
        self.answers_lost = 0
        self.is_silent = False

    async def __aenter__(self):
        self._server = await asyncio.get_running_loop().create_server(lambda: _Link(self), "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        for link in list(self.links):
            link.cut()

    def fall_silent(self):
        """Nothing passes either way, on old connections or new, not even the news that one end has closed."""
        self.is_silent = True

    def speak_again(self):
        """What was held back arrives late."""
        self.is_silent = False
        for link in list(self.links):
            link.flush()


class _Link(asyncio.Protocol):
    """The instance's end of a connection."""

    def __init__(self, proxy):
        self._proxy = proxy
        self._instance = self._postgres = None
        self._requests, self._answers = [], []
        self._has_ended = self._is_doomed = False

    def connection_made(self, transport):
        self._instance = transport
        self._proxy.links.add(self)
        self._connecting = asyncio.create_task(self._connect())

    def data_received(self, data):
        doomed = self._proxy.doomed_types
        if doomed and not data.startswith(_PARSE) and (held := {name for name in doomed if name in data}):
            doomed -= held
            self._is_doomed = True
        self._requests.append(data)
        self.flush()

    def answer_received(self, data):
        if self._is_doomed and data.endswith(_TRANSACTION_OVER):
            self._proxy.answers_lost += 1
            self.cut()
        else:
            self._answers.append(data)
            self.flush()

    def connection_lost(self, _):
        self._has_ended = True
        self.flush()

    def flush(self):
        if self._proxy.is_silent:
            return
        for transport, held in ((self._postgres, self._requests), (self._instance, self._answers)):
            if held and transport and not transport.is_closing():
                transport.writelines(held)
                held.clear()
        if self._has_ended:
            self._proxy.links.discard(self)
            for transport in filter(None, (self._instance, self._postgres)):
                transport.close()

    def cut(self):
        self._proxy.links.discard(self)
        for transport in filter(None, (self._instance, self._postgres)):
            transport.abort()

    async def _connect(self):
        try:
            self._postgres, _ = await asyncio.get_running_loop().create_unix_connection(
                lambda: _PostgresEnd(self), self._proxy.postgres.socket
            )
        except OSError:
            self._has_ended = True
        self.flush()


class _PostgresEnd(asyncio.Protocol):
    def __init__(self, link):
        self.data_received = link.answer_received
        self.connection_lost = link.connection_lost
