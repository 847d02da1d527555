"""The types of credential, and the fields of each. No message here quotes a value."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from app.platform.errors import BadInput
from engine.model.pem import repaired_pem
from engine.model.values import Json

# A field has a JSON type, or is one of a few choices.
_Fields: TypeAlias = Mapping[str, str | tuple[Json, ...]]

_JSON_TYPES: Mapping[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int,),
    "boolean": (bool,),
    "json": (str, dict),
}
_JWT_ALGORITHMS = tuple(f"{family}{bits}" for family in ("HS", "RS", "ES", "PS") for bits in (256, 384, 512))


def _texts(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "string")


_DOMAINS: _Fields = {"allowedHttpRequestDomains": ("all", "domains", "none"), "allowedDomains": "string"}
KINDS: Mapping[str, _Fields] = {
    "httpBasicAuth": {**_texts("user", "password"), **_DOMAINS},
    "httpBearerAuth": {**_texts("token"), **_DOMAINS},
    "httpCustomAuth": {"json": "json", **_DOMAINS},
    "httpHeaderAuth": {**_texts("name", "value"), **_DOMAINS},
    "httpQueryAuth": {**_texts("name", "value"), **_DOMAINS},
    "oAuth2Api": {
        **_texts("accessTokenUrl", "clientId", "clientSecret", "scope"),
        "grantType": ("clientCredentials",),
        "clientCredentialType": ("clientSecret",),
        "authentication": ("header", "body"),
        "sendAdditionalBodyProperties": "boolean",
        "additionalBodyProperties": "json",
        "ignoreSSLIssues": "boolean",
        "tokenExpiredStatusCode": "number",
        **_DOMAINS,
    },
    "postgres": {
        **_texts("host", "database", "user", "password"),
        "port": "number",
        "ssl": ("disable", "allow", "require"),
        "allowUnauthorizedCerts": "boolean",
        "maxConnections": "number",
    },
    "jwtAuth": {
        **_texts("secret", "privateKey", "publicKey"),
        "keyType": ("passphrase", "pemKey"),
        "algorithm": _JWT_ALGORITHMS,
    },
    "githubApi": {**_texts("server", "user", "accessToken"), **_DOMAINS},
    "mqtt": {
        **_texts("host", "username", "password", "clientId", "ca", "cert", "key"),
        **dict.fromkeys(("clean", "ssl", "passwordless", "rejectUnauthorized"), "boolean"),
        "protocol": ("mqtt", "mqtts"),
        "port": "number",
    },
    "crypto": _texts("hmacSecret", "signPrivateKey"),
}
_REQUIRED = {
    "httpCustomAuth": ("json",),
    "httpHeaderAuth": ("name",),
    "httpQueryAuth": ("name",),
    "githubApi": ("accessToken",),
    "mqtt": ("host",),
    "oAuth2Api": ("accessTokenUrl", "clientId"),
}
# n8n's export has these too: its own tokens, what was typed for another mode, and what only a refused operation reads.
_UNUSED = {
    "httpBearerAuth": ("useCustomAuth",),
    "httpHeaderAuth": ("useCustomAuth",),
    "oAuth2Api": (
        *("oauthTokenData", "csrfSecret", "codeVerifier"),
        *("authUrl", "authQueryParameters", "serverUrl", "jwksUri", "inlineJwks"),
    ),
    "postgres": ("sshAuthenticateWith", "sshHost", "sshPort", "sshUser", "sshPassword", "privateKey", "passphrase"),
    "crypto": ("encryptionPassphrase", "encryptionPublicKey", "encryptionPrivateKey"),
}
_PEM_FIELDS = {"jwtAuth": ("privateKey", "publicKey"), "mqtt": ("ca", "cert", "key"), "crypto": ("signPrivateKey",)}
_DIGITS = re.compile(r"[0-9]{1,9}")


def checked_data(type_name: Json, data: Json) -> dict[str, Json]:
    """n8n's API wants fields of other modes to be there and empty, so an empty field is never a problem."""
    if not isinstance(type_name, str) or type_name not in KINDS:
        hint = "in HTTP Request a generic one stands in for the type of a service"
        raise BadInput(f"type: must be one of {', '.join(KINDS)}; {hint}")
    if not isinstance(data, dict):
        hint = "; n8n exports it encrypted unless it is given --decrypted" if isinstance(data, str) else ""
        raise BadInput(f"data: must be an object{hint}")
    if type_name == "oAuth2Api":
        _refuse_sign_in(data)
    fields, unused = KINDS[type_name], _UNUSED.get(type_name, ())
    kept = {
        name: int(value) if fields.get(name) == "number" and _DIGITS.fullmatch(str(value)) else value
        for name, value in data.items()
        if name not in unused and (value or (name in fields and value not in (None, "")))
    }
    for name, value in kept.items():
        if name not in fields:
            raise BadInput(f"data.{name}: is not supported for {type_name} (supported: {', '.join(fields)})")
        kind = fields[name]
        if isinstance(kind, tuple) and value not in kind:
            raise BadInput(f"data.{name}: must be one of {', '.join(kind)}")
        if isinstance(kind, str) and type(value) not in _JSON_TYPES[kind]:
            raise BadInput(f"data.{name}: must be of the type {kind}")
    for name in _REQUIRED.get(type_name, ()):
        if name not in kept:
            raise BadInput(f"data.{name}: is required for {type_name}")
    return kept


def with_repaired_keys(type_name: str, data: Mapping[str, Json]) -> dict[str, Json]:
    """n8n stores a key as its one-line field left it. It is repaired on use, which serves those already stored."""
    return {**data, **{name: repaired_pem(data[name]) for name in _PEM_FIELDS.get(type_name, ()) if name in data}}


def _refuse_sign_in(data: Mapping[str, Json]) -> None:
    """n8n leaves out a value that is its default, and its default grant is one with a sign-in."""
    implied = "authorizationCode" if data.get("authUrl") or data.get("oauthTokenData") else "clientCredentials"
    if (data.get("grantType") or implied) in ("authorizationCode", "pkce"):
        raise BadInput(
            "data.grantType: must be clientCredentials; a grant for which a person signs in is not supported"
        )
