"""Which proxy, if any, the environment names for a URL."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from urllib.parse import unquote

from yarl import URL

from engine.http.encoding import basic_authorization
from engine.http.messages import Secrets

_HOST_AND_PORT = re.compile(r"(?:\[(?P<ipv6>.+)\]|(?P<host>[^:]+))(?::(?P<port>[0-9]+))?")


class BadProxy(Exception):
    """The message names the variable and not its value, which may hold a password."""


@dataclass(frozen=True, repr=False, eq=False)
class Proxy:
    url: URL  # without the user and password
    headers: Mapping[str, str]


class Proxies:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """As for curl and most other programs, a name in lower case comes first, even if its value is empty."""
        http, https, exempt = (
            environment.get(name, environment.get(name.upper(), "")).strip()
            for name in ("http_proxy", "https_proxy", "no_proxy")
        )
        self._by_scheme = {scheme: _parsed(text) for scheme, text in (("http", http), ("https", https)) if text}
        self._exempt = exempt.lower().replace(",", " ").split()
        self.secrets = [Secrets(proxy.headers) for proxy in self._by_scheme.values() if proxy and proxy.headers]

    def __bool__(self) -> bool:
        return bool(self._by_scheme)

    def for_url(self, url: URL) -> Proxy | None:
        """Raises BadProxy, since a call that is meant for a proxy must not go around it."""
        if url.scheme not in self._by_scheme or any(_covers(entry, url) for entry in self._exempt):
            return None
        if proxy := self._by_scheme[url.scheme]:
            return proxy
        raise BadProxy(f"{url.scheme.upper()}_PROXY must be an http or https URL, such as http://proxy.example:3128")


def _parsed(text: str) -> Proxy | None:
    """People leave out the scheme, and type a password without escaping it."""
    scheme, rest = text.split("://", 1) if re.match(r"\w+://", text) else ("http", text)
    login, _, address = rest.rpartition("@")
    try:
        url = URL(f"{scheme}://{address}").origin()
    except ValueError:
        return None
    if url.scheme not in ("http", "https"):
        return None
    user, _, password = map(unquote, login.partition(":"))
    return Proxy(url, {"proxy-authorization": basic_authorization(user, password)["authorization"]} if login else {})


def _covers(entry: str, url: URL) -> bool:
    """An entry of NO_PROXY is `*`, a domain with all below it, an address or a range. It may name a port."""
    if parts := _HOST_AND_PORT.fullmatch(entry):
        if parts["port"] and parts["port"] != str(url.port):
            return False
        entry = parts["ipv6"] or parts["host"]
    host = (url.raw_host or "").rstrip(".")
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*').strip('.')}")
