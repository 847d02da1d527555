"""The bytes on a real socket, since the transport uses aiohttp below its public interface."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from types import SimpleNamespace

import pytest

from engine.http import AddressGuard, HttpClient
from engine.http.client import trace_headers
from tests.support.servers import self_signed

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
USUAL = ["User-Agent: onceward", "Accept: */*", "Accept-Encoding: gzip, deflate, br, zstd"]


@pytest.fixture(params=["http", "https"])
def tls(request, tmp_path):
    return self_signed(tmp_path / "server.pem") if request.param == "https" else None


@pytest.fixture
def skip_ahead(monkeypatch):
    """Moves the event loop's clock on, and lets the timers that are then due run."""

    async def skip(seconds):
        loop = asyncio.get_running_loop()
        time = loop.time
        monkeypatch.setattr(loop, "time", lambda: time() + seconds)
        await asyncio.sleep(0.001)

    return skip


@asynccontextmanager
async def answering(*answers, tls=None):
    """Writes the next of them after each head, and reads no body. It never hangs up first."""
    seen, left, writers = SimpleNamespace(heads=[], was_asked=asyncio.Event()), iter(answers), []

    async def serve(reader, writer):
        writers.append(writer)
        with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ConnectionError):
            while True:
                seen.heads.append((await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2])
                writer.write(next(left))
                seen.was_asked.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        seen.host, seen.connections = f"127.0.0.1:{server.sockets[0].getsockname()[1]}", writers
        seen.url = f"{'https' if tls else 'http'}://{seen.host}/"
        try:
            yield seen
        finally:
            for writer in writers:
                writer.transport.abort()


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


async def test_an_answer_counts_although_the_server_did_not_read_the_body(client, tls):
    async with answering(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", OK, tls=tls) as server:
        request = {"url": server.url, "verify_tls": False, "timeout": 10}
        refusal = await client.send({"method": "POST", "body": "a" * 30_000_000, **request})
        second = await client.send({"method": "GET", **request})
    assert (refusal["status"], second["status"], len(server.connections)) == (413, 200, 2)


@pytest.mark.parametrize("stray", [OK.replace(b"ok", b"no"), b"HTTP/1.1 408 Request Timeout\r\n"])
async def test_what_comes_on_an_idle_connection_is_no_calls_answer(client, stray):
    async with answering(OK, OK) as server, answering(OK) as other:
        await client.send({"method": "GET", "url": server.url})
        server.connections[0].write(stray)
        await client.send({"method": "GET", "url": other.url})  # meanwhile it arrives
        second = await client.send({"method": "GET", "url": server.url})
    assert (second["body"], len(server.connections)) == ("ok", 2)


async def test_a_calls_limit_on_silence_does_not_outlast_it(client, skip_ahead):
    large = b"HTTP/1.1 200 OK\r\nContent-Length: 70000\r\n\r\n" + b"a" * 70_000  # its last byte fills the buffer
    async with answering(large, OK) as server:
        await client.send({"method": "GET", "url": server.url, "silence_timeout": 60})
        await skip_ahead(61)
        assert (await client.send({"method": "GET", "url": server.url}))["body"] == "ok"


async def test_silence_after_a_report_of_progress_counts(client):
    async with answering(b"HTTP/1.1 102 Processing\r\n\r\n") as server:
        result = await client.send({"method": "GET", "url": server.url, "silence_timeout": 0.1, "timeout": 10})
    assert result["code"] == "ETIMEDOUT"


async def test_a_request_is_not_called_unsent_for_a_fault_in_its_answer(client):
    async with answering(OK.replace(b": 2", b": " + b"0" * 5000 + b"2")) as server:
        result = await client.send({"method": "POST", "url": server.url})
    assert (result["code"], result["unsent"]) == ("ERR_BAD_RESPONSE", False)


async def test_a_server_that_reads_a_large_body_slowly_is_not_silent(client, tls, skip_ahead):
    body, pieces = "".join(f"{number:<1000}" for number in range(32_000)), []

    async def serve(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            await reader.readuntil(b"\r\n\r\n")
            for size in (12_000_000, 12_000_000):  # more than the sockets hold
                await skip_ahead(40)
                pieces.append(await reader.readexactly(size))
            pieces.append(await reader.readexactly(8_000_000))
            writer.write(OK)

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        request = {"method": "POST", "url": url, "body": body, "silence_timeout": 60, "verify_tls": False}
        assert (await client.send(request)).get("body") == "ok"
    assert b"".join(pieces) == body.encode()


async def test_a_cancelled_call_closes_its_socket_without_waiting_for_the_server(tls):
    guard, sockets = AddressGuard(), []
    open_socket = guard.open_socket
    guard.open_socket = lambda address: sockets.append(open_socket(address)) or sockets[-1]
    async with answering(b"", tls=tls) as server, HttpClient(guard) as client:
        call = asyncio.create_task(client.send({"method": "GET", "url": server.url, "verify_tls": False}))
        await server.was_asked.wait()
        call.cancel()
        await asyncio.wait([call])
        assert [each.fileno() for each in sockets] == [-1]
