"""The bytes on a real socket, since the transport uses aiohttp below its public interface."""

import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest

from engine.http.client import trace_headers

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
USUAL = ["User-Agent: onceward", "Accept: */*", "Accept-Encoding: gzip, deflate, br, zstd"]


@asynccontextmanager
async def answering(*answers):
    """Writes the next of them after each head, and reads no body. It never hangs up first."""
    seen, left, writers = SimpleNamespace(heads=[], was_asked=asyncio.Event()), iter(answers), []

    async def serve(reader, writer):
        writers.append(writer)
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ConnectionError):
            while True:
                seen.heads.append((await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2])
                writer.write(next(left))
                seen.was_asked.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        seen.host, seen.connections = f"127.0.0.1:{server.sockets[0].getsockname()[1]}", writers
        seen.url = f"http://{seen.host}/"
        try:
            yield seen
        finally:
            for writer in writers:
                writer.close()


@pytest.mark.parametrize(
    ("request_", "lines"),
    [
        ({"method": "GET"}, []),
        ({"method": "post"}, ["Content-Length: 0"]),
        ({"method": "DELETE"}, ["Content-Length: 0"]),
        ({"method": "GET", "body": "é"}, ["Content-Length: 2"]),
    ],
)
async def test_a_head_has_the_usual_headers_and_no_content_type(client, request_, lines):
    async with answering(OK) as server:
        await client.send({"url": f"{server.url}a?b=1", **request_})
    assert server.heads == [[f"{request_['method'].upper()} /a?b=1 HTTP/1.1", f"Host: {server.host}", *USUAL, *lines]]


async def test_a_requests_own_headers_replace_the_usual_ones(client):
    own = {"host": "shop.example.com", "user-agent": "mine", "accept": "text/csv", "accept-encoding": "identity"}
    async with answering(OK) as server:
        await client.send({"method": "GET", "url": server.url, "headers": own})
    assert server.heads[0][1:] == [f"{name}: {value}" for name, value in own.items()]


async def test_a_login_in_the_url_is_sent_as_a_header_and_with_its_own_call_only(client):
    async with answering(OK, OK) as server:
        await client.send({"method": "GET", "url": f"http://ada:p%40ss@{server.host}/"})
        await client.send({"method": "GET", "url": server.url})
    plain = ["GET / HTTP/1.1", f"Host: {server.host}", *USUAL]
    assert server.heads == [[*plain, "Authorization: Basic YWRhOnBAc3M="], plain]


async def test_a_trace_context_cannot_add_a_header(client):
    trace_headers.set({"tracestate": "a=1\r\nx-added: 1"})
    async with answering(OK) as server:
        result = await client.send({"method": "GET", "url": server.url})
    assert (result["code"], result["unsent"], server.connections) == ("ERR_INVALID_REQUEST", True, [])


async def test_answers_that_only_report_progress_are_passed_over(client):
    async with answering(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK) as server:
        answer = await client.send({"method": "GET", "url": server.url})
    assert answer == {"status": 200, "reason": "OK", "headers": {"content-length": "2"}, "body": "ok"}


@pytest.mark.parametrize(
    ("method", "first", "connections"),
    [
        ("GET", OK, 1),
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n", 1),
        ("GET", b"HTTP/1.1 204 No Content\r\n\r\n", 1),
        ("GET", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", 1),
        ("GET", b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", 2),
        ("GET", OK + OK.replace(b"ok", b"no"), 2),
        ("GET", b"nonsense\r\n\r\n", 2),
    ],
)
async def test_a_connection_is_used_again_only_after_one_whole_answer(client, method, first, connections):
    async with answering(first, OK) as server:
        await client.send({"method": method, "url": server.url})
        second = await client.send({"method": "GET", "url": server.url})
    assert (second["body"], len(server.connections)) == ("ok", connections)


@pytest.mark.parametrize("begun", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"])
async def test_a_connection_whose_server_fell_silent_is_not_used_again(client, begun):
    async with answering(begun, OK) as server:
        first = await client.send({"method": "GET", "url": server.url, "silence_timeout": 0.05})
        await server.was_asked.wait()
        second = await client.send({"method": "GET", "url": server.url})
    assert (first["code"], second["body"], len(server.connections)) == ("ETIMEDOUT", "ok", 2)


async def test_a_connection_whose_call_was_cancelled_is_not_used_again(client):
    async with answering(b"", OK) as server:
        first = asyncio.create_task(client.send({"method": "GET", "url": server.url}))
        await server.was_asked.wait()
        first.cancel()
        await asyncio.wait([first])
        second = await client.send({"method": "GET", "url": server.url})
    assert (second["body"], len(server.connections)) == ("ok", 2)


async def test_an_answer_counts_although_the_server_did_not_read_the_body(client):
    async with answering(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", OK) as server:
        refusal = await client.send({"method": "POST", "url": server.url, "body": "a" * 30_000_000})
        second = await client.send({"method": "GET", "url": server.url})
    assert (refusal["status"], second["status"], len(server.connections)) == (413, 200, 2)
