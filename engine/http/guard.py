"""Which addresses a workflow may connect to, and when."""

import contextlib
import errno
import socket
from collections.abc import Awaitable, Callable, Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import unquote

from aiohttp import AddrInfoType

from engine.http.lookups import Lookups

Network = IPv4Network | IPv6Network

# Cloud providers hand out a machine's keys on link-local addresses, and AWS on one private IPv6 address as well.
_DENIED_BY_DEFAULT = [ip_network(each) for each in ("169.254.0.0/16", "fe80::/10", "fd00:ec2::254/128")]
_NAT64 = IPv6Network("64:ff9b::/96")


async def _no_wait() -> None:
    """The default, for a process that holds no leases."""


class AddressGuard:
    """The narrowest range that holds an address decides. Among equals `deny` wins, then `allow`, then the default."""

    def __init__(
        self,
        allow: Iterable[Network] = (),
        deny: Iterable[Network] = (),
        confirm_ownership: Callable[[], Awaitable[None]] = _no_wait,
        lookups: Lookups | None = None,
    ) -> None:
        """`confirm_ownership` is awaited before each send. It blocks while this instance may have lost its tasks."""
        self.confirm_ownership = confirm_ownership
        self.lookups = lookups or Lookups()
        ranked = [(deny, False), (allow, True), (_DENIED_BY_DEFAULT, False)]
        rules = [(network, verdict) for networks, verdict in ranked for network in networks]
        self._rules = sorted(rules, key=lambda rule: -rule[0].prefixlen)

    def permits(self, address: str) -> bool:
        reached = _canonical(ip_address(address))
        return next((verdict for network, verdict in self._rules if reached in network), True)

    def check(self, address: str) -> None:
        if not self.permits(address):
            raise PermissionError(errno.EACCES, f"outgoing calls to {address} are not allowed")

    async def addresses_of(self, host: str) -> list[str]:
        """Those of the host's addresses that are permitted, for a client that opens its own sockets. Never empty."""
        addresses = await self.lookups.addresses_of(host)
        permitted = list(filter(self.permits, addresses))
        if not permitted:
            self.check(addresses[0])
        return permitted

    async def check_host(self, host: str) -> None:
        """For a call through a proxy, which may pick any of the host's addresses.

        A name that only the proxy can resolve passes, unless all addresses but the allowed ones are denied.
        """
        addresses = _literal_address(host) or await self._look_up(host)
        for address in addresses:
            self.check(address)
        if not addresses and any(network.prefixlen == 0 and not verdict for network, verdict in self._rules):
            raise PermissionError(errno.EACCES, "its address was not found, and calls to unknown ones are not allowed")

    async def _look_up(self, host: str) -> list[str]:
        try:
            return await self.lookups.addresses_of(host, reuse="failures too")  # behind a proxy they may take long
        except socket.gaierror:
            return []

    def open_socket(self, target: AddrInfoType) -> socket.socket:
        """Sees each address after name resolution, so no spelling of a host, DNS answer or redirect gets around it."""
        family, kind, protocol, _, address = target
        self.check(str(address[0]))
        return socket.socket(family, kind, protocol)


def _literal_address(host: str) -> list[str]:
    """The address of a host that needs no lookup, in any spelling that a proxy may accept."""
    host = unquote(host).rstrip(".")
    if f".{host}".endswith(".localhost"):
        return ["127.0.0.1"]
    with contextlib.suppress(ValueError):
        return [str(ip_address(host))]
    with contextlib.suppress(OSError):
        return [socket.inet_ntoa(socket.inet_aton(host))]
    return []


def _canonical(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Some addresses are other names for an IPv4 address, or for this machine."""
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or (IPv4Address(address.packed[-4:]) if address in _NAT64 else address)
    if address.is_unspecified:
        return ip_address("127.0.0.1" if address.version == 4 else "::1")
    return address
