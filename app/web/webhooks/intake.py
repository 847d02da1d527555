"""Holds a call against a node's guards, and reads it. All but a signature is checked before the body is touched."""

import asyncio
from collections.abc import Collection
from ipaddress import IPv6Address, ip_address
from urllib.parse import unquote, urlencode, urlsplit

import qs_codec

from app.web.webhooks.call import Call
from engine.context.runtime import Runtime
from engine.http.guard import Network
from engine.inbound import signatures
from engine.inbound.authentication import authenticate
from engine.inbound.errors import CallRefused
from engine.inbound.fields import read_urlencoded
from engine.inbound.guards import Address, Guards, check_address, check_not_a_bot
from engine.inbound.receiver import WebhookRequest
from engine.model.credentials import Credential, Reference
from engine.model.text import decode_header
from engine.model.values import Json
from scheduler.errors import Unavailable

MAX_QUERY_PARAMETERS = 1000
REDACTED = "[redacted]"

_CREDENTIAL_PATIENCE_SECONDS = 10


class Intake:
    def __init__(self, runtime: Runtime, trusted_proxies: Collection[Network]) -> None:
        self._runtime = runtime
        self._trusted_proxies = trusted_proxies

    async def admit(self, call: Call, workflow_id: str, guards: Guards, base_url: str) -> WebhookRequest:
        """Raises CallRefused. It may be asked again about the same call, under other guards."""
        self._runtime.threads.use_for(workflow_id)
        headers, claims = call.headers, None
        if guards.networks:
            check_address(sender_of(call.peer, headers.get("x-forwarded-for"), self._trusted_proxies), guards.networks)
        if guards.refuses_bots:
            check_not_a_bot(headers.get("user-agent", ""))
        if guards.authentication:
            secret_header, claims = authenticate(await self._credential(guards.authentication), headers)
            headers = headers | {secret_header: REDACTED}
        body = await call.body(workflow_id)
        if signing := guards.signing:
            secret = (await self._credential(signing.credential)).data.get("hmacSecret", "")
            signatures.SCHEMES[signing.scheme](secret, call.headers, body, self._runtime.clock.now())
            headers = headers | {name: REDACTED for name in signatures.HEADERS if name in headers}
        if not "".join(headers.values()).isascii():
            headers = {name: decode_header(value.encode("latin-1")) for name, value in headers.items()}
        query = parse_query(call.query) if call.query else {}
        return WebhookRequest(call.method, base_url, call.path, headers, query, body, claims)

    async def _credential(self, reference: Reference) -> Credential:
        """Read for every call, so a change holds at once. The store would sit out an outage; a caller must not."""
        try:
            async with asyncio.timeout(_CREDENTIAL_PATIENCE_SECONDS):
                return await self._runtime.credentials.find(reference, [reference.type])
        except TimeoutError:
            raise Unavailable("a credential could not be read in time") from None


def sender_of(peer: str, forwarded_for: str | None, trusted_proxies: Collection[Network]) -> Address | None:
    """Each proxy appends whom it heard from, so the list is true only as far back as the first stranger."""
    hops = forwarded_for.split(",") if forwarded_for else []
    address = _address(peer)
    while hops and address and any(address in network for network in trusted_proxies):
        address = _address(hops.pop().strip())
    return address


def _address(text: str) -> Address | None:
    """Some proxies add the port."""
    try:
        has_port = text.startswith("[") or text.count(":") == 1
        address = ip_address(urlsplit(f"//{text}").hostname or "" if has_port else text)
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


def parse_query(query: bytes) -> dict[str, Json]:
    """Brackets nest, as in n8n."""
    if query.count(b"&") >= MAX_QUERY_PARAMETERS:  # the library would drop the rest in silence
        raise CallRefused(414, f"The query has more than {MAX_QUERY_PARAMETERS:,} parameters.")
    text = query.decode(errors="replace")
    if "\ufffd" in unquote(text):  # the library takes every escape for UTF-8
        text = urlencode(read_urlencoded(query), errors="replace")
    return qs_codec.decode(text)
