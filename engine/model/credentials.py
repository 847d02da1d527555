"""Secrets that nodes use. The host keeps them; the engine asks for one when a node needs it, and records none."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias, TypeVar

from engine.model.errors import NodeError
from engine.model.values import Json
from engine.model.workflow import Node

TOKEN_FIELD = "oauthTokenData"

Token: TypeAlias = Mapping[str, Json]  # what an OAuth2 token URL answered; empty if there is none yet


class NoToken(Exception):
    """Its message quotes no secret."""


class TokenRefused(NoToken):
    """Asking again is unlikely to help, so a person should hear of it."""


class TokenKeeper(Protocol):
    """Where one credential's OAuth2 token is kept."""

    token: Token  # the latest that is known here

    async def replace(self, renew: Callable[[Token], Awaitable[Token]]) -> Token:
        """Hands `renew` the token as it is now, and keeps what that gives. Only one `renew` runs at a time."""

    async def report(self, problem: str | None) -> None:
        """Notes why the token is of no use, or that it works."""


@dataclass(frozen=True)
class Credential:
    id: str
    name: str
    type: str
    data: Mapping[str, Json] = field(repr=False)
    tokens: TokenKeeper | None = field(default=None, repr=False, compare=False)  # without one, they stay in memory


def signs_in(data: Mapping[str, Json]) -> bool:
    """Whether an OAuth2 credential acts for a person, and not for the client itself."""
    return data.get("grantType") in ("authorizationCode", "pkce")


@dataclass(frozen=True)
class Reference:
    """How a node names a credential. An export from elsewhere has an id that means nothing here, or has none."""

    type: str
    id: str
    name: str

    def __str__(self) -> str:
        return f'the {self.type} credential "{self.name or self.id}"'


class Credentials(Protocol):
    async def find(self, reference: Reference, types: Sequence[str]) -> Credential:
        """The credential that `choose` picks. Raises NodeError if there is none, or if it cannot be read."""


class _Described(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> str: ...


_Candidate = TypeVar("_Candidate", bound=_Described)


@dataclass(frozen=True)
class FixedCredentials:
    """For a host that stores none, or is handed them all at its start."""

    credentials: Sequence[Credential] = ()

    async def find(self, reference: Reference, types: Sequence[str]) -> Credential:
        return choose(reference, types, self.credentials)


def reference_of(node: Node, type_name: str) -> Reference:
    """Old exports hold a bare name in place of the object."""
    named = node.credentials.get(type_name)
    if not named:
        raise NodeError(f"the node needs a credential of the type {type_name}, and names none")
    if isinstance(named, dict):
        return Reference(type_name, str(named.get("id") or ""), str(named.get("name") or ""))
    return Reference(type_name, "", str(named))


def choose(reference: Reference, types: Sequence[str], candidates: Sequence[_Candidate]) -> _Candidate:
    """The candidate with the reference's id, or else the only one with its name."""
    usable = [each for each in candidates if each.type in types]
    found = [each for each in usable if each.id == reference.id]
    found = found or [each for each in usable if each.name == reference.name]
    if not found:
        stand_in = "" if reference.type in types else f"; one of the type {', '.join(types)} can stand in for it"
        raise NodeError(f"{reference} does not exist{stand_in}")
    if len(found) > 1:
        raise NodeError(f"{reference} is ambiguous: {len(found)} credentials have that name, and none has its id")
    return found[0]
