import base64
import socket
from ipaddress import ip_network

import pytest
from aiohttp import web
from yarl import URL

from engine.http import AddressGuard, HttpClient
from engine.http.proxies import Proxies
from tests.support.raw_servers import answering, proxying
from tests.support.servers import always, self_signed, serving

LOGIN = "ada:p@ss/w%23rd"
TOKEN = base64.b64encode(b"ada:p@ss/w#rd").decode()
LOOPBACK = [ip_network("127.0.0.0/8")]


@pytest.fixture(autouse=True)
async def names(monkeypatch):
    """Stands in for the resolver, and clears the machine's own proxies."""
    known = {"inside.test": ["127.0.0.2"], "mixed.test": ["127.0.0.3", "127.0.0.2"]}

    def getaddrinfo(host, port, **_):
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port)) for address in known[host]]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def get(url, guard=None):
    async with HttpClient(guard) as client:
        return await client.send({"method": "GET", "url": url})


async def test_a_proxy_on_a_denied_address_reaches_a_host_that_only_it_knows(monkeypatch):
    async with serving() as server, proxying(server.url) as (proxy, heads):
        monkeypatch.setenv("http_proxy", f"{LOGIN}@{proxy}")
        answer = await get("http://service.test/a%2fb?c=%7e", AddressGuard(deny=LOOPBACK))
        assert (await get(f"https://{proxy}", AddressGuard(deny=LOOPBACK)))["code"] == "EACCES"
    assert answer["status"] == 200
    assert heads[0].startswith(b"GET http://service.test/a%2fb?c=%7e HTTP/1.1")
    assert server.received[0].headers["proxy-authorization"] == f"Basic {TOKEN}"


async def test_https_goes_through_a_tunnel_and_trusts_the_certificate_file(monkeypatch, tmp_path):
    async with serving(tls=self_signed(tmp_path / "ca.pem")) as server, proxying(server.url) as (proxy, heads):
        monkeypatch.setenv("HTTPS_PROXY", f"http://{LOGIN}@{proxy}/")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        assert "SSL_CERT_FILE names a file that cannot be read" in (await get("https://localhost/"))["error"]
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert (await get("https://localhost/"))["status"] == 200
        assert (await get("https://other.test/"))["code"] == "ERR_TLS_CERTIFICATE"
    assert heads[1].startswith(b"CONNECT localhost:443 ")
    assert TOKEN.encode() in heads[1]
    assert "proxy-authorization" not in server.received[0].headers


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    "host",
    [
        "127.0.0.2",
        "127.0.0.2.",
        "2130706434",
        "0x7f.2",
        "[::ffff:127.0.0.2]",
        "inside.test",
        "mixed.test",
        "a.localhost",
    ],
)
async def test_the_guard_judges_the_host_behind_the_proxy(monkeypatch, scheme, host):
    guard = AddressGuard(deny=LOOPBACK, allow=[ip_network("127.0.0.3")])
    async with serving() as server, proxying(server.url) as (proxy, heads):
        monkeypatch.setenv(f"{scheme}_proxy", proxy)
        result = await get(f"{scheme}://{host}/", guard)
    assert (result["code"], result["unsent"], heads) == ("EACCES", True, [])


async def test_a_host_without_an_address_is_refused_if_only_listed_ones_are_allowed(monkeypatch):
    guard = AddressGuard(deny=[ip_network("0.0.0.0/0")], allow=LOOPBACK)
    async with serving() as server, proxying(server.url) as (proxy, _):
        monkeypatch.setenv("HTTP_PROXY", proxy)
        assert (await get("http://service.test/", guard))["code"] == "EACCES"
        assert (await get("http://inside.test/", guard))["status"] == 200


async def test_each_redirect_is_routed_and_judged_anew(monkeypatch):
    async with serving(always(status=302, headers={"location": "http://inside.test/"})) as exempt:
        moved = always(status=302, headers={"location": exempt.url})
        async with serving(moved) as first, proxying(first.url) as (proxy, heads):
            monkeypatch.setenv("HTTP_PROXY", f"{LOGIN}@{proxy}")
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            result = await get("http://service.test/", AddressGuard(deny=[ip_network("127.0.0.2")]))
    assert (result["code"], result["unsent"], len(heads)) == ("EACCES", False, 1)
    assert "proxy-authorization" not in exempt.received[0].headers


async def test_the_proxys_password_is_in_no_result(monkeypatch):
    async def echo(request):
        return web.Response(text=request.headers["proxy-authorization"])

    async with answering(b"407 Not p@ss/w#rd", body=TOKEN.encode()) as refusing:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, refusing.replace("//", f"//{LOGIN}@"))
        plain, tunnel = await get("http://service.test/"), await get("https://service.test/")
    assert (plain["reason"], plain["body"]) == ("Not [redacted]", "[redacted]")
    assert tunnel == {
        "error": "the proxy answered 407 when asked for service.test",
        "code": "ERR_PROXY",
        "unsent": True,
    }
    async with serving(echo) as server, proxying(server.url) as (proxy, _):
        monkeypatch.setenv("HTTP_PROXY", f"{LOGIN}@{proxy}")
        assert (await get("http://service.test/"))["body"] == "Basic [redacted]"


@pytest.mark.parametrize(("proxy", "named"), [("socks5://{}", "HTTP_PROXY must be"), ("{}", "connect to the proxy")])
async def test_a_call_never_goes_around_a_proxy_that_does_not_work(monkeypatch, proxy, named):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", proxy.format(f"{LOGIN}@127.0.0.1:{unheard.getsockname()[1]}"))
        async with serving() as server:
            result = await get(server.url)
    assert (named in result["error"], "p@ss" in result["error"]) == (True, False)
    assert (result["unsent"], server.received) == (True, [])


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("other.test, Corp.test", ["corp.test", "a.b.corp.test.:81"], ["notcorp.test", "corp.test.org"]),
        (".corp.test *.lab.test", ["a.corp.test", "corp.test", "a.lab.test"], ["a.test"]),
        ("corp.test:8080,web.test:80", ["corp.test:8080", "web.test"], ["corp.test"]),
        ("10.0.0.0/8,192.168.0.1", ["10.2.3.4", "192.168.0.1:81"], ["11.0.0.1", "192.168.0.10"]),
        ("::1,[fd00::1]:81,fc00::/8", ["[::1]", "[fd00::1]:81", "[fc00::2]"], ["[fd00::1]"]),
        ("*", ["a.test", "10.0.0.1"], []),
        (",", [], ["a.test", "localhost"]),
    ],
)
def test_no_proxy_exempts_domains_addresses_and_ranges(no_proxy, exempt, proxied):
    proxies = Proxies({"HTTP_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert [host for host in (*exempt, *proxied) if proxies.for_url(URL(f"http://{host}/"))] == proxied


def test_a_variable_in_lower_case_comes_first():
    proxies = Proxies({"http_proxy": "a.test", "HTTP_PROXY": "b.test", "https_proxy": "", "HTTPS_PROXY": "b.test"})
    assert proxies.for_url(URL("http://service.test")).url.host == "a.test"
    assert proxies.for_url(URL("https://service.test")) is None
