"""The least HTTP server that can stand in for a service, so that the service is never what is measured."""

import asyncio
import socket
import sys

import httptools
import uvloop


class _Connection(asyncio.Protocol):
    def __init__(self, answer):
        self._answer, self._parser, self._body = answer, httptools.HttpRequestParser(self), b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, part):
        self._body += part

    def on_message_complete(self):
        body, self._body = self._body, b""
        self._answer(self._parser.get_method(), body, self._transport.write)


def serve(answer):
    """Calls `answer(method, body, write)` for each request on the socket that `bench.processes.serving` passes."""

    async def run(listener):
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: _Connection(answer), sock=listener, backlog=1024)
        await server.serve_forever()

    uvloop.run(run(socket.socket(fileno=int(sys.argv[1]))))
