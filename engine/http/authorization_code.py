"""The two halves of an OAuth2 sign-in, as RFC 6749 and RFC 7636 have them. `client` is a credential's data."""

import base64
import hashlib
from collections.abc import Mapping
from urllib.parse import parse_qsl

from engine.http.encoding import text_of, urlencoded
from engine.http.hops import parse_url
from engine.model.values import Json


def authorization_url(client: Mapping[str, Json], redirect_uri: str, state: str, verifier: str | None) -> str:
    """Where a person signs in. Raises BadRequest if the credential's authUrl is none for HTTP."""
    url = parse_url(text_of(client.get("authUrl")))
    query = dict(parse_qsl(url.raw_query_string))
    if scope := text_of(client.get("scope")).strip():
        query["scope"] = scope
    query |= parse_qsl(text_of(client.get("authQueryParameters")).strip().removeprefix("?"))
    query |= {"response_type": "code", "client_id": text_of(client.get("clientId"))}
    query |= {"redirect_uri": redirect_uri, "state": state}
    if verifier:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        query |= {"code_challenge": challenge, "code_challenge_method": "S256"}
    return f"{url.with_query(None)}?{urlencoded(query)}"


def code_grant(code: str, redirect_uri: str, verifier: str | None) -> dict[str, Json]:
    proof = {"code_verifier": verifier} if verifier else {}
    return {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri, **proof}
