import asyncio
import gzip
import socket
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network

import pytest
import uvloop
from aiohttp import web

from engine.http import AddressGuard, HttpClient, Secrets
from tests.support.servers import always, hang_up, never, self_signed, serving

SECRET = "s3cret/key+0123"
SECRETS = Secrets({"x-key": SECRET}, {"key": SECRET})


def get(url, **more):
    return {"method": "GET", "url": url, **more}


async def redirect(request):
    """Sends the caller on to `to`, with the rest of the query."""
    if "to" not in request.query:
        return {}
    query = request.rel_url.without_query_params("to", "status").raw_query_string
    return web.Response(
        status=int(request.query.get("status", 307)), headers={"location": f"{request.query['to']}?{query}"}
    )


async def test_an_answer_is_plain_json(client):
    headers = [("X-A", "1"), ("x-a", "2"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    async with serving(always(status=418, body=b"\xff\x00", headers=headers)) as server:
        answer = await client.send(get(server.url))
    assert (answer["status"], answer["base64"]) == (418, "/wA=")
    assert (answer["headers"]["x-a"], answer["headers"]["set-cookie"]) == ("1, 2", ["a=1", "b=2"])


async def test_cookies_are_not_kept_between_calls(client):
    async with serving(always(headers={"set-cookie": "session=1"})) as server:
        for _ in range(2):
            await client.send(get(server.url.replace("127.0.0.1", "localhost")))
    assert "cookie" not in server.received[1].headers


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("/a b/å?q=x y#part", "/a%20b/%C3%A5?q=x%20y"),
        ("/a%2fb/%7e?signature=a%2Bb%3D&c=1+2", "/a%2fb/%7e?signature=a%2Bb%3D&c=1+2"),
        ("/a//.well-known", "/a//.well-known"),
        ("/{id}/`^|?q={a}", "/%7Bid%7D/%60%5E|?q={a}"),
        ("/a/../../b\\c/./d/%2E%2e", "/b/c/"),
        ("?lone=\ud800", "/?lone=%EF%BF%BD"),
    ],
)
async def test_a_url_is_escaped_only_where_it_must_be(client, typed, sent):
    async with serving() as server:
        await client.send(get(f" {server.url}{typed}\n"))
    assert server.targets == [sent]


@pytest.mark.parametrize(
    "change",
    [
        {"url": "ftp://127.0.0.1/"},
        {"url": "http://"},
        {"url": "http://127.0.0.1:99999/"},
        {"method": "GET /other"},
        {"headers": {"x-a": "1\r\nx-b: 2"}},
        {"headers": {"x a": "1"}},
    ],
)
async def test_a_malformed_request_is_not_sent(client, change):
    async with serving() as server:
        result = await client.send(get(server.url) | change)
    assert (result["code"], result["unsent"], server.received) == ("ERR_INVALID_REQUEST", True, [])


async def test_a_header_cannot_change_how_the_body_is_framed(client):
    async with serving() as server:
        await client.send({"method": "POST", "url": server.url, "body": "whole", "headers": {"Content-Length": "2"}})
    assert server.received[0].body == b"whole"


@pytest.mark.parametrize("body", [{}, {"body": "Zoë"}])
async def test_a_header_is_sent_in_latin_1_if_it_fits(client, body):
    async with serving() as server:
        await client.send(get(server.url, headers={"x-a": "Zoë", "x-b": "Zoë Б"}, **body))
    [received] = server.received
    sent = [received.headers[name].encode(errors="surrogateescape") for name in ("x-a", "x-b")]
    assert sent == [b"Zo\xeb", "Zoë Б".encode()]
    assert (received.body.decode(), "content-length" in received.headers) == (body.get("body", ""), bool(body))


async def test_a_credential_in_the_query_leaves_the_other_escapes_alone(client):
    async with serving() as server:
        await client.send(get(f"{server.url}/?name=Zo%EB&key=old&sig=a%2fb+c&flag"), Secrets(query={"key": "new"}))
    assert server.targets == ["/?name=Zo%EB&sig=a%2fb+c&flag&key=new"]


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
async def test_a_request_whose_connection_breaks_is_not_sent_again(client, method):
    async def answer(request):
        return await hang_up(request) if request.path == "/second" else {}

    async with serving(answer) as server:
        await client.send(get(f"{server.url}/first"))
        result = await client.send({"method": method, "url": f"{server.url}/second"}, SECRETS)
    assert len(server.received) == 2
    assert (result["code"], result["unsent"]) == ("ECONNRESET", False)
    assert "s3cret" not in str(result)


async def test_a_refused_connection_is_a_result_that_quotes_no_query(client):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = await client.send(get(f"http://127.0.0.1:{unheard.getsockname()[1]}/"), SECRETS)
    assert (result["code"], result["unsent"]) == ("ECONNREFUSED", True)
    assert "s3cret" not in str(result)


async def test_a_timeout_is_a_result(client):
    async with serving(never) as server:
        result = await client.send(get(server.url, timeout=0.01))
    assert result == {"error": "timeout of 10ms exceeded", "code": "ECONNABORTED", "unsent": False}


@pytest.mark.parametrize(("size", "code"), [(100_000, None), (100_001, "ERR_TOO_LARGE")])
async def test_the_size_limit_counts_decompressed_bytes(size, code):
    zipped = always(body=gzip.compress(b"0" * size), headers={"content-encoding": "gzip"})
    async with serving(zipped) as server, HttpClient(max_response_bytes=100_000) as client:
        assert (await client.send(get(server.url))).get("code") == code


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
async def test_a_denied_address_is_refused_under_any_name(host):
    guard = AddressGuard(deny=[ip_network("127.0.0.0/8"), ip_network("::1")])
    async with serving() as server, HttpClient(guard) as client:
        result = await client.send(get(server.url.replace("127.0.0.1", host)))
    assert "not allowed" in result["error"]
    assert server.received == []


async def test_a_redirect_to_a_denied_address_is_refused():
    guard = AddressGuard(deny=[ip_network("127.0.0.2")])
    async with serving(redirect) as first, serving(host="127.0.0.2") as denied, HttpClient(guard) as client:
        result = await client.send(get(f"{first.url}/?to={denied.url}/"))
    assert (result["code"], result["unsent"], denied.received) == ("EACCES", False, [])


@pytest.mark.parametrize(
    ("method", "status", "then"),
    [("POST", 301, "GET"), ("POST", 302, "GET"), ("PUT", 302, "PUT"), ("PUT", 303, "GET"), ("POST", 308, "POST")],
)
async def test_a_redirect_keeps_or_drops_the_method_and_body(client, method, status, then):
    async with serving(redirect) as server:
        await client.send({"method": method, "url": f"{server.url}/?to=/next&status={status}", "body": "x"})
    assert (server.received[1].method, server.received[1].body) == (then, b"" if then == "GET" else b"x")


async def test_each_hop_waits_until_ownership_is_confirmed_and_that_wait_is_no_timeout(monkeypatch):
    sent_before, loop = [], asyncio.get_running_loop()

    async def confirm_ownership():
        sent_before.append(len(server.received))
        monkeypatch.setattr(loop, "time", lambda before=loop.time: before() + 100)
        await asyncio.sleep(0.001)

    async with serving(redirect) as server, HttpClient(AddressGuard(confirm_ownership=confirm_ownership)) as client:
        result = await client.send(get(f"{server.url}?to=/there", timeout=60))
        monkeypatch.undo()
    assert (result["status"], sent_before) == (200, [0, 1])


async def test_redirects_have_a_limit(client):
    async with serving(always(status=302, headers={"location": "/again"})) as server:
        result = await client.send(get(server.url, max_redirects=3))
    assert (result["code"], len(server.received)) == ("ERR_TOO_MANY_REDIRECTS", 4)


async def test_credentials_follow_a_redirect_within_their_origin_only(client):
    own = {"Authorization": "mine", "Cookie": "a=1", "x-plain": "1"}
    async with serving(redirect) as home, serving() as away:
        await client.send(get(f"{home.url}/?to=/next", headers=own), SECRETS)
        await client.send(get(f"{home.url}/?to={away.url}/next&page=2", headers=own), SECRETS)
    stayed, left = home.received[1], away.received[0]
    assert (stayed.headers["x-key"], stayed.headers["authorization"]) == (SECRET, "mine")
    assert left.target == "/next?page=2"
    assert [name for name in ("x-key", *own) if name in left.headers] == ["x-plain"]


async def test_a_body_that_holds_a_credential_is_not_sent_to_another_origin(client):
    async with serving(redirect) as home, serving() as away:
        result = await client.send({"method": "POST", "url": f"{home.url}/?to={away.url}"}, Secrets(body={"k": SECRET}))
    assert home.received[0].json == {"k": SECRET}
    assert (result["code"], away.received) == ("ERR_BAD_REDIRECT", [])


async def test_a_refusal_that_quotes_the_credential_is_redacted(client):
    async def refuse(request):
        return web.Response(status=401, text=f"bad key {SECRET}", headers={"x-url": request.raw_path})

    async with serving(refuse) as server:
        answer = await client.send(get(server.url), SECRETS)
    assert (answer["body"], answer["headers"]["x-url"]) == ("bad key [redacted]", "/?key=[redacted]")


async def test_an_untrusted_certificate_is_refused_unless_the_request_says_otherwise(client, tmp_path):
    async with serving(tls=self_signed(tmp_path / "server.pem")) as server:
        assert (await client.send(get(server.url, verify_tls=False)))["status"] == 200
        assert (await client.send(get(server.url)))["code"] == "ERR_TLS_CERTIFICATE"


@pytest.mark.parametrize("length", [b"Content-Length: 4000000\r\n", b""])
def test_a_large_answer_is_whole_when_its_server_closes_without_ending_tls(tmp_path, length):
    def answer():
        with self_signed(tmp_path / "server.pem").wrap_socket(listener.accept()[0], server_side=True) as link:
            link.recv(2**16)
            link.sendall(b"HTTP/1.1 200 OK\r\n" + length + b"\r\n" + b"x" * 4_000_000)

    async def call():
        async with HttpClient() as client:
            return await client.send(get(f"https://127.0.0.1:{listener.getsockname()[1]}", verify_tls=False))

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        threads.submit(answer)
        assert len(threads.submit(uvloop.run, call()).result().get("body", "")) == 4_000_000
