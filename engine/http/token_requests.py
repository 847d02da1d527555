"""What is sent to an OAuth2 token URL, and what its answer means. `client` is a credential's data."""

import base64
import re
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import cast
from urllib.parse import parse_qsl

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from engine.http.encoding import FORM_TYPE, JSON_TYPE, basic_authorization, text_of
from engine.http.messages import NoAnswer, Request, Result, Secrets, text_of_answer
from engine.model.credentials import NoToken, Token, TokenRefused, signs_in
from engine.model.pem import repaired_pem
from engine.model.values import Json, parse_json

RENEW_AT = "renew_at"  # our own field of a token, in seconds since 1970

_TIMEOUT_SECONDS = 30
_CLIENT_TOKEN_SECONDS = 3600  # if the answer does not say
_MOST_SECONDS_AHEAD = 60
_ASSERTION_SECONDS = 300
_ASSERTION_TYPE = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
# Only these are passed on, since any other text of an answer may repeat a secret.
_ERROR_CODE = re.compile(r"(?:invalid|unauthorized|unsupported|access|bad|incorrect|token|redirect)_[a-z_]{1,20}")


def token_request(client: Mapping[str, Json], grant: Mapping[str, Json]) -> tuple[Request, Secrets]:
    request: Request = {
        "method": "POST",
        "url": text_of(client.get("accessTokenUrl")),
        "headers": {"content-type": FORM_TYPE, "accept": JSON_TYPE},
        "body": f"grant_type={grant['grant_type']}",
        "timeout": _TIMEOUT_SECONDS,
        "verify_tls": not client.get("ignoreSSLIssues"),
    }
    fields = {name: value for name, value in grant.items() if name != "grant_type"}
    client_id, secret = text_of(client.get("clientId")), text_of(client.get("clientSecret"))
    if client.get("clientCredentialType") == "certificate":
        proof = {"client_assertion_type": _ASSERTION_TYPE, "client_assertion": _assertion(client)}
        return request, Secrets(body={**fields, "client_id": client_id, **proof})
    if signs_in(client) and not secret:  # a public client only names itself
        return request, Secrets(body={**fields, "client_id": client_id})
    if client.get("authentication") == "body":
        return request, Secrets(body={**fields, "client_id": client_id, "client_secret": secret})
    return request, Secrets(basic_authorization(client_id, secret), body=fields)


def client_grant(client: Mapping[str, Json]) -> dict[str, Json]:
    fields = {"scope": client["scope"]} if client.get("scope") else {}
    if client.get("sendAdditionalBodyProperties"):
        try:
            fields |= parse_json(text_of(client.get("additionalBodyProperties")) or "{}")
        except (TypeError, ValueError):
            raise NoToken('"additionalBodyProperties" must be a JSON object') from None
    return {"grant_type": "client_credentials", **fields}


def read_token(client: Mapping[str, Json], result: Result) -> Token:
    if "error" in result:
        raise NoToken(cast(NoAnswer, result)["error"])
    status, fields = result["status"], _fields(text_of_answer(result))
    if status // 100 != 2 or not access_token(fields):
        code = error_code(text_of(fields.get("error")))
        is_final = status == 401 or (code is not None and status < 500 and status != 429)
        message = f"the token URL answered {status} {f'({code})' if code else 'without a token'}"
        raise TokenRefused(message) if is_final else NoToken(message)
    stated = re.fullmatch(r"([0-9]{1,10})(\.[0-9]*)?", text_of(fields.get("expires_in")))
    if not stated and signs_in(client):
        return fields | {RENEW_AT: None}
    lifetime = int(stated[1]) if stated else _CLIENT_TOKEN_SECONDS
    return fields | {RENEW_AT: int(time.time()) + lifetime - min(lifetime // 10, _MOST_SECONDS_AHEAD)}


def error_code(text: str) -> str | None:
    return text if _ERROR_CODE.fullmatch(text) else None


def access_token(token: Token, path: str = "") -> str:
    """Slack puts a user's token below `authed_user`, and may give no other."""
    for each in (path, "access_token", "authed_user.access_token"):
        value: Json = token
        for name in each.split("."):
            value = value.get(name) if isinstance(value, Mapping) else None
        if value:
            return text_of(value)
    return ""


def is_due(token: Token) -> bool:
    return isinstance(moment := token.get(RENEW_AT), int | float) and time.time() >= moment


def _assertion(client: Mapping[str, Json]) -> str:
    """As in RFC 7523. Microsoft finds the certificate by its thumbprint."""
    key, certificate = (repaired_pem(text_of(client.get(name))) for name in ("privateKey", "certificate"))
    now, client_id = int(time.time()), text_of(client.get("clientId"))
    claims = {"iss": client_id, "sub": client_id, "aud": client.get("accessTokenUrl"), "jti": secrets.token_hex(16)}
    try:
        thumbprint = x509.load_pem_x509_certificate(certificate.encode()).fingerprint(hashes.SHA1())
        header = {"x5t": base64.urlsafe_b64encode(thumbprint).decode().rstrip("=")}
        return jwt.encode(claims | {"nbf": now, "iat": now, "exp": now + _ASSERTION_SECONDS}, key, "RS256", header)
    except (TypeError, ValueError, jwt.PyJWTError):
        raise NoToken('"privateKey" and "certificate" must be an RSA key and its certificate, as PEM') from None


def _fields(text: str) -> dict[str, Json]:
    """Some providers answer with a form, whatever they are asked for."""
    with suppress(TypeError, ValueError):
        return {**parse_json(text)}
    return dict(parse_qsl(text.strip()))
