"""Tells a browser whether the calling page may read the answer. It keeps no call out."""

from collections.abc import Mapping, Sequence


def cors_headers(
    method: str, headers: Mapping[str, str], origins: Sequence[str], methods: Sequence[str]
) -> dict[str, str]:
    """A page from an origin that is not allowed is told of the first one that is."""
    origin = headers.get("origin")
    if origin is None:
        return {}
    allowed = {
        "access-control-allow-origin": origins[0] if origins and origin not in origins else origin,
        "access-control-allow-methods": ", ".join(["OPTIONS", *methods]),
        "access-control-expose-headers": "x-execution-id, idempotent-replayed, retry-after",
        "vary": "Origin",
    }
    if method == "OPTIONS":
        allowed["access-control-max-age"] = "300"
        if wanted := headers.get("access-control-request-headers"):
            allowed["access-control-allow-headers"] = wanted
    return allowed


def method_meant(method: str, headers: Mapping[str, str]) -> str:
    """A preflight asks about another method. A bare OPTIONS stays as it is, and is about any."""
    return headers.get("access-control-request-method", method) if method == "OPTIONS" else method
