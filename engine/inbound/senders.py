"""Tells callers apart by the credentials in their items, so that nobody gets the answer to another's call."""

import re
from collections.abc import Mapping

from engine.model.values import Item, Json

_CREDENTIAL = re.compile(
    r"auth|cookie|token|jwt|secret|passw|credential|session|key$|user|tenant|email|client.?(id|cert)", re.IGNORECASE
)
_CHANGES_PER_REQUEST = re.compile(r"signature|time|date$|nonce|[cx]srf|agent|idempotency", re.IGNORECASE)
_CHANGES_PER_TOKEN = frozenset({"exp", "iat", "nbf", "jti", "nonce", "auth_time"})


def is_same_sender(one: Item, other: Item) -> bool:
    """A secret that a guard has checked is redacted in both, so it may have been replaced in between."""
    return _credentials(one["json"]) == _credentials(other["json"])


def _credentials(call: Mapping[str, Json]) -> tuple[Json, ...]:
    return _among(call.get("headers")), _among(call.get("query")), _holder(call.get("jwtPayload"))


def _among(values: Json) -> dict[str, Json]:
    named = values.items() if isinstance(values, dict) else ()
    return {name: value for name, value in named if _CREDENTIAL.search(name) and not _CHANGES_PER_REQUEST.search(name)}


def _holder(claims: Json) -> Json:
    """What stays when a token is renewed. Without a subject, any of its other claims may be what names the holder."""
    if not isinstance(claims, dict):
        return None
    if claims.get("sub"):
        return claims.get("iss"), claims["sub"]
    return {name: value for name, value in claims.items() if name not in _CHANGES_PER_TOKEN}
