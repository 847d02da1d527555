"""The servers that a MongoDB credential names. The driver would ask DNS for some, which its process cannot."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.values import Json

_ADDRESS = re.compile(
    r"mongodb(?P<srv>\+srv)?://(?P<login>[^/?]*@)?(?P<hosts>[^/?@]+)(?P<path>/[^?]*)?\??(?P<query>.*)"
)
_PORT = 27017
_FROM_DNS = ("authsource", "replicaset", "loadbalanced")  # all the options that a TXT record may set


class Address(NamedTuple):
    login: str  # with its @
    servers: list[tuple[str, int]]
    path: str
    options: list[str]

    @property
    def password(self) -> str:
        return self.login.removesuffix("@").partition(":")[2]

    def __str__(self) -> str:
        hosts = ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.servers)
        return f"mongodb://{self.login}{hosts}{self.path or '/'}?{'&'.join(self.options)}"


async def address_of(data: Mapping[str, Json]) -> Address:
    """Raises ValueError if the credential has none."""
    if not (parts := _ADDRESS.fullmatch(_connection_string(data))):
        raise ValueError
    hosts = [urlsplit(f"//{each}") for each in parts["hosts"].split(",")]
    servers = [(each.hostname or "", each.port or _PORT) for each in hosts]
    options = list(filter(None, parts["query"].split("&")))
    if parts["srv"]:
        servers, defaults = await _look_up(servers[0][0])
        given = {_name_of(each).replace("ssl", "tls") for each in options}
        options += [each for each in ["tls=true", *defaults] if _name_of(each) not in given]
    return Address(parts["login"] or "", servers, parts["path"] or "", options)


def _connection_string(data: Mapping[str, Json]) -> str:
    if data["configurationType"] == "connectionString":
        return as_text(data["connectionString"]).strip()
    user, password = (quote(as_text(data[name]), safe="") for name in ("user", "password"))
    login, host = f"{user}:{password}@" if user else "", as_text(data["host"]).strip()
    return f"mongodb://{login}{host}:{data['port']}" if data["port"] else f"mongodb+srv://{login}{host}"


async def _look_up(name: str) -> tuple[list[tuple[str, int]], list[str]]:
    """The servers of a `mongodb+srv` name, and its options."""
    import dns.asyncresolver  # few instances ever need it
    import dns.exception

    try:
        listed = await dns.asyncresolver.resolve(f"_mongodb._tcp.{name}", "SRV")
        texts = await dns.asyncresolver.resolve(name, "TXT", raise_on_no_answer=False)
    except dns.exception.DNSException as error:
        raise NodeError(f"cannot look up the servers of {name}: {error}") from None
    servers = [(each.target.to_text(omit_final_dot=True).lower(), each.port) for each in listed]
    # A forged answer could otherwise name a server that has a valid certificate for another domain.
    domain = name.partition(".")[2] if name.count(".") > 1 else name
    if stranger := next((host for host, _ in servers if not host.endswith(f".{domain}")), None):
        raise NodeError(f"{name} names the server {stranger}, which is outside its domain")
    options = "&".join(b"".join(each.strings).decode() for each in texts).split("&")
    return sorted(servers), [each for each in options if _name_of(each) in _FROM_DNS]


def _name_of(option: str) -> str:
    return option.partition("=")[0].lower()
