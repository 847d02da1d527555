"""Basic, bearer, header and JWT authentication of a call. The statuses are n8n's."""

import base64
import hmac
from collections.abc import Mapping
from typing import NamedTuple

from engine.http.messages import utf8
from engine.inbound.errors import CallRefused
from engine.inbound.tokens import verify_token
from engine.model.credentials import Credential
from engine.model.errors import NodeError
from engine.model.text import decode_header
from engine.model.values import Json

# From the node's `authentication` to the type of its credential.
CREDENTIAL_TYPES = {
    "basicAuth": "httpBasicAuth",
    "bearerAuth": "httpBearerAuth",
    "headerAuth": "httpHeaderAuth",
    "jwtAuth": "jwtAuth",
}

_CHALLENGE = {"www-authenticate": 'Basic realm="Webhook"'}


class Authenticated(NamedTuple):
    header: str  # the one that held the secret
    claims: dict[str, Json] | None = None


def authenticate(credential: Credential, headers: Mapping[str, str]) -> Authenticated:
    if credential.type == "httpHeaderAuth":
        return _by_header(credential, headers)
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if credential.type == "httpBasicAuth":
        return _by_password(credential, given.strip() if scheme.lower() == "basic" else "")
    if credential.type == "httpBearerAuth":
        return _by_token(credential, given.strip() if scheme.lower() == "bearer" else "")
    if not given.strip():
        raise CallRefused(401, "A bearer token is required.", {"www-authenticate": "Bearer"})
    return Authenticated("authorization", verify_token(credential, given.strip()))


def _by_header(credential: Credential, headers: Mapping[str, str]) -> Authenticated:
    name, expected = credential.data["name"].strip().lower(), credential.data.get("value", "").strip()
    if not expected:
        raise NodeError(f'the credential "{credential.name}" has no value')
    if not _matches(headers.get(name, "").encode("latin-1"), expected):
        raise CallRefused(403, "The authentication header is missing or wrong.")
    return Authenticated(name)


def _by_token(credential: Credential, given: str) -> Authenticated:
    if not (expected := credential.data.get("token", "").strip()):
        raise NodeError(f'the credential "{credential.name}" has no token')
    if not _matches(given.encode("latin-1"), expected):
        raise CallRefused(403, "The bearer token is missing or wrong.")
    return Authenticated("authorization")


def _by_password(credential: Credential, given: str) -> Authenticated:
    user, password = credential.data.get("user", ""), credential.data.get("password", "")
    if not (user or password):
        raise NodeError(f'the credential "{credential.name}" has neither a user nor a password')
    if not given:
        raise CallRefused(401, "A user and a password are required.", _CHALLENGE)
    if not _matches(_from_base64(given), f"{user}:{password}"):
        raise CallRefused(401, "The user or the password is wrong.", _CHALLENGE)
    return Authenticated("authorization")


def _from_base64(text: str) -> bytes:
    digits = text.rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        return b""


def _matches(given: bytes, expected: str) -> bool:
    return hmac.compare_digest(utf8(decode_header(given)), utf8(expected))
