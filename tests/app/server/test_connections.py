"""What takes the place of uvicorn's own code, on real sockets."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
import uvicorn
from uvicorn.server import ServerState

from app.server.connections import GuardedProtocol
from app.web.whole_response import send_whole

GET = b"GET /1 HTTP/1.1\r\nhost: a\r\n\r\n"
LAST = b"GET /2 HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n"


class Counting:
    def __init__(self, transport):
        self._transport, self.writes = transport, 0

    def write(self, data):
        self.writes += 1
        self._transport.write(data)

    def __getattr__(self, name):
        return getattr(self._transport, name)


class Protocol(GuardedProtocol):
    def connection_made(self, transport):
        super().connection_made(Counting(transport))


def answering(value="é", *, by_uvicorn=False):
    """The path is the body's length."""

    async def app(scope, receive, send):
        body = b"-" * int(scope["path"][1:])
        headers = [("x-value", value), ("content-length", str(len(body)))]
        await send_whole((lambda message: send(message)) if by_uvicorn else send, 201, headers, body)

    return app


@asynccontextmanager
async def connected(app):
    config, state = uvicorn.Config(app, log_config=None, access_log=False, proxy_headers=False), ServerState()
    state.default_headers = [(b"date", b"today")]
    protocol = Protocol(10, config=config, server_state=state, app_state={})
    async with await asyncio.get_running_loop().create_server(lambda: protocol, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        try:
            yield protocol, reader, writer
        finally:
            writer.close()


async def exchange(app, requests):
    async with connected(app) as (_, reader, writer):
        writer.write(requests)
        return await reader.read()


async def test_a_short_answer_takes_one_write_and_the_connection_serves_on():
    async with connected(answering()) as (protocol, reader, writer):
        for count in (1, 2):
            writer.write(GET)
            answer = await reader.readuntil(b"\r\n\r\n-")
            assert answer.decode() == "HTTP/1.1 201 Created\r\ndate: today\r\nx-value: é\r\ncontent-length: 1\r\n\r\n-"
            assert protocol.transport.writes == count


@pytest.mark.parametrize(
    "requests",
    [
        GET + GET + LAST,
        b"HEAD /3 HTTP/1.1\r\nhost: a\r\n\r\n" + LAST,
        b"GET /0 HTTP/1.1\r\nhost: a\r\n\r\n" + LAST,
        b"GET /9000000 HTTP/1.1\r\nhost: a\r\n\r\n" + GET + LAST,
        b"POST /3 HTTP/1.1\r\nhost: a\r\nexpect: 100-continue\r\ncontent-length: 1\r\n\r\nx" + LAST,
        b"GET /3 HTTP/1.0\r\n\r\n",
    ],
    ids=["pipelined", "head", "empty", "behind a long one", "unread body", "http 1.0"],
)
async def test_the_bytes_are_those_that_uvicorn_would_send(requests):
    sent = await exchange(answering(), requests)
    assert sent.count(b"201 Created") == requests.count(b" HTTP/1.")
    assert sent == await exchange(answering(by_uvicorn=True), requests)


@pytest.mark.parametrize("value", ["a\r\nset-cookie: b", "a\nb", "a\rb", "a\0"])
async def test_a_header_with_a_control_character_is_never_sent(value):
    assert await exchange(answering(value), GET) == b""


async def test_the_sweep_closes_a_connection_that_has_been_idle_for_five_seconds():
    async with connected(answering()) as (protocol, reader, writer):
        before = time.monotonic()
        writer.write(GET)
        await reader.readuntil(b"\r\n\r\n-")
        protocol.close_if_stalled(before + 4.9, 60)
        assert not protocol.transport.is_closing()
        protocol.close_if_stalled(time.monotonic() + 5.1, 60)
        assert await reader.read() == b""


async def test_a_connection_is_not_idle_while_it_waits_for_an_answer():
    async def app(scope, receive, send):
        if scope["path"] == "/2":
            protocol.close_if_stalled(time.monotonic() + 50, 60)
        await answering()(scope, receive, send)

    async with connected(app) as (protocol, reader, writer):
        writer.write(GET)
        await reader.readuntil(b"\r\n\r\n-")
        writer.write(LAST)
        assert (await reader.read()).endswith(b"\r\n\r\n--")


async def test_a_caller_that_leaves_with_requests_in_line_is_gone_for_the_one_being_served():
    async def app(scope, receive, send):
        await receive()  # the body
        began.set()
        heard.set_result(await receive())

    began, heard = asyncio.Event(), asyncio.Future()
    async with connected(app) as (_, _, writer):
        writer.write(GET + GET + LAST)
        await began.wait()
    assert await asyncio.wait_for(heard, 20) == {"type": "http.disconnect"}
