"""Who may call a node."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import TypeAlias

from crawlerdetect import CrawlerDetect  # type: ignore[import-untyped]

from engine.http.guard import Network
from engine.inbound.errors import CallRefused
from engine.model.credentials import Reference
from engine.model.settings import WebhookSignature

Address: TypeAlias = IPv4Address | IPv6Address

_JUDGED_CHARACTERS = 256  # the patterns are slow on long text


@dataclass(frozen=True)
class Signing:
    scheme: str  # a key of `signatures.SCHEMES`
    credential: Reference


@dataclass(frozen=True)
class Guards:
    networks: Collection[Network] = ()  # empty allows any
    refuses_bots: bool = False
    authentication: Reference | None = None  # the credential's type is the method
    signing: Signing | None = None
    origins: tuple[str, ...] = ()  # of the pages that may read the answer; empty allows any


def signing_of(signature: WebhookSignature) -> Signing:
    return Signing(signature.scheme, Reference("crypto", id=signature.credential, name=signature.credential))


def check_address(address: Address | None, networks: Collection[Network]) -> None:
    if address is None or not any(address in network for network in networks):
        raise CallRefused(403, f"This webhook takes no calls from {address or 'an unknown address'}.")


def check_not_a_bot(user_agent: str) -> None:
    # The library takes GitHub's webhook sender for a bot, but n8n lets it in.
    if not user_agent.startswith("GitHub-Hookshot/") and _detector().is_crawler(user_agent[:_JUDGED_CHARACTERS]):
        raise CallRefused(403, "This webhook takes no calls from bots.")


@functools.cache
def _detector() -> CrawlerDetect:
    return CrawlerDetect()
