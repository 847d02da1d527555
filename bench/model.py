"""A scripted model with OpenAI's API. It asks for the tool if there is one, and then answers with what it was given."""

import asyncio
import json
import socket
import sys
from contextlib import contextmanager

import httptools
import uvloop

from bench.processes import serving
from tests.conformance import models

PAUSE_SECONDS = 0.1  # after a stream's first token, so that a server which waits for the rest is seen to
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ncontent-length: %d\r\n\r\n"


@contextmanager
def scripted_model():
    """Gives its base URL."""
    with serving([sys.executable, "-m", __name__]) as (url, _):
        yield f"{url}/v1"


def _said_to(request):
    messages = request["messages"]
    if request.get("tools") and messages[-1]["role"] != "tool":
        tool = request["tools"][0]["function"]["name"]
        return {"calls": [{"id": "call_1", "name": tool, "arguments": {"input": "6 * 7"}}]}
    return {"text": " ".join(each["content"] for each in messages if each["role"] in ("user", "tool"))}


class _Connection(asyncio.Protocol):
    def __init__(self):
        self._parser, self._body = httptools.HttpRequestParser(self), b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, part):
        self._body += part

    def on_message_complete(self):
        request, self._body = json.loads(self._body), b""
        body, kind = models.answer(_said_to(request), {"url": "/chat/completions", "json": request})
        rest = b"".join(body.split(b"\n\n", 2)[2:])  # the first event has only the role
        self._transport.write(_HEAD % (kind.encode(), len(body)) + body.removesuffix(rest))
        if rest:
            asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._transport.write, rest)


async def _serve(listener):
    server = await asyncio.get_running_loop().create_server(_Connection, sock=listener, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(socket.socket(fileno=int(sys.argv[1]))))
