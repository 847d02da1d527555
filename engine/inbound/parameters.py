"""The parameters that are common to the nodes which take or answer HTTP calls."""

from dataclasses import replace
from ipaddress import ip_network

from engine.http.guard import Network
from engine.inbound.authentication import CREDENTIAL_TYPES
from engine.inbound.guards import Guards
from engine.model.conversion import shown
from engine.model.credentials import reference_of
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Flag, Integer, Names, Parameters, Rows, Text
from engine.model.responses import read_headers, read_status
from engine.model.values import Json
from engine.model.workflow import Node


class Status(Integer):
    def read(self, value: Json, parameters: Parameters) -> int:
        status: int = read_status(value) if value else self.default
        return status


class Header(Parameters):
    name = Text("The header's name.")
    value = Anything("Its value. Anything but text is sent as JSON.", "")


class HeaderOptions(Parameters):
    response_headers = Rows("Headers to add to the answer.", Header, under="entries", strict=False)

    def headers(self) -> dict[str, str]:
        return read_headers((each.name, each.value) for each in self.response_headers)


class GuardOptions(Parameters):
    ip_whitelist = Names("The only addresses and ranges that may call, such as `192.0.2.1, 10.0.0.0/8`.", fixed=True)
    ignore_bots = Flag("Refuses callers whose `User-Agent` is a bot's. Most HTTP libraries count as bots.", fixed=True)


def guards_of(node: Node, authentication: str, options: GuardOptions | None = None) -> Guards:
    for name in ("authentication", "incomingAuthentication"):
        if node.parameters.get(name, "none") is None:  # taken for the default, it would let everyone in
            raise NodeError(f'"{name}" must not be null')
    credential_type = CREDENTIAL_TYPES.get(authentication)
    guards = Guards(authentication=reference_of(node, credential_type) if credential_type else None)
    if options is None:
        return guards
    return replace(guards, networks=list(map(_network, options.ip_whitelist)), refuses_bots=options.ignore_bots)


def _network(text: str) -> Network:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        raise NodeError(f'"ipWhitelist" holds {shown(text)}, which is neither an address nor a range') from None
