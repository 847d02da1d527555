"""The built-in types of credential, and the fields of each. No message here quotes a value."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from app.platform.errors import BadInput
from app.platform.fields import Input, doc, expecting
from engine.model.credentials import TOKEN_FIELD, signs_in
from engine.model.pem import repaired_pem
from engine.model.values import Json

OAUTH2 = "oAuth2Api"

_JsonText = Annotated[str | dict[str, Json], expecting("an object, or its JSON as text")]


class _Data(Input, extra="ignore"):  # `checked_data` refuses unknown fields, unless they are empty
    SECRET = True


class _ForHttp(_Data):
    allowed_http_request_domains: Annotated[
        Literal["all", "domains", "none"], doc("Where it may be sent: anywhere, only to allowedDomains, or nowhere.")
    ] = "all"
    allowed_domains: Annotated[str, doc("Hosts with commas between them. *.example.com covers subdomains.")] = ""


class HttpBasicAuth(_ForHttp):
    user: Annotated[str, doc("The user's name.")] = ""
    password: Annotated[str, doc("The user's password.")] = ""


class HttpBearerAuth(_ForHttp):
    token: Annotated[str, doc("The bearer token.")] = ""


class HttpCustomAuth(_ForHttp):
    parts: Annotated[_JsonText, doc("What to add to each request, under headers, qs and body.", alias="json")]


class HttpHeaderAuth(_ForHttp):
    name: Annotated[str, doc("The header's name.")]
    value: Annotated[str, doc("The header's value.")] = ""


class HttpQueryAuth(_ForHttp):
    name: Annotated[str, doc("The query parameter's name.")]
    value: Annotated[str, doc("The query parameter's value.")] = ""


class OAuth2Api(_ForHttp):
    access_token_url: Annotated[str, doc("Where to ask for a token.")]
    client_id: Annotated[str, doc("The client's id.")]
    client_secret: Annotated[str, doc("The client's secret.")] = ""
    scope: Annotated[str, doc("The scopes to ask for.")] = ""
    grant_type: Annotated[
        Literal["clientCredentials", "authorizationCode", "pkce"],
        doc("With the last two a person signs in. Without it, authorizationCode if there is an authUrl."),
    ] = "clientCredentials"
    auth_url: Annotated[str, doc("Where a person signs in.")] = ""
    auth_query_parameters: Annotated[str, doc("More for the query of authUrl, such as access_type=offline.")] = ""
    oauth_token_data: Annotated[dict[str, Json], doc("The tokens of a sign-in that was made elsewhere.")] = {}  # noqa: RUF012
    client_credential_type: Annotated[Literal["clientSecret"], doc("How the client proves itself.")] = "clientSecret"
    authentication: Annotated[Literal["header", "body"], doc("Where the client's id and secret are sent.")] = "header"
    send_additional_body_properties: Annotated[bool, doc("Whether to send additionalBodyProperties.")] = False
    additional_body_properties: Annotated[_JsonText, doc("More fields for the request for a token.")] = ""
    ignore_tls: Annotated[bool, doc("Trusts any certificate at accessTokenUrl.", alias="ignoreSSLIssues")] = False
    token_expired_status_code: Annotated[int, doc("The status of an answer that calls for a new token.")] = 401


class Postgres(_Data):
    host: Annotated[str, doc("The server's name or address.")] = "localhost"
    port: Annotated[int, doc("The server's port.")] = 5432
    database: Annotated[str, doc("The database's name.")] = "postgres"
    user: Annotated[str, doc("The role to connect as.")] = "postgres"
    password: Annotated[str, doc("The role's password.")] = ""
    ssl: Annotated[Literal["disable", "allow", "require"], doc("Both allow and require demand TLS.")] = "disable"
    allow_unauthorized_certs: Annotated[bool, doc("Uses TLS, and trusts any certificate.")] = False
    max_connections: Annotated[int | None, doc("Has no effect.")] = None


class JwtAuth(_Data):
    key_type: Annotated[Literal["passphrase", "pemKey"], doc("Whether to use secret, or the two keys.")] = "passphrase"
    secret: Annotated[str, doc("The shared secret.")] = ""
    private_key: Annotated[str, doc("The key that signs, as PEM.")] = ""
    public_key: Annotated[str, doc("The key that verifies, as PEM.")] = ""
    algorithm: Annotated[
        Literal[
            "HS256", "HS384", "HS512", "RS256", "RS384", "RS512", "ES256", "ES384", "ES512", "PS256", "PS384", "PS512"
        ],
        doc("How tokens are signed."),
    ] = "HS256"


class GithubApi(_ForHttp):
    access_token: Annotated[str, doc("The token to call the API with.")]
    server: Annotated[str, doc("The address of the API.")] = "https://api.github.com"
    user: Annotated[str, doc("Has no effect.")] = ""


class Mqtt(_Data):
    host: Annotated[str, doc("The broker's name or address.")]
    port: Annotated[int | None, doc("The broker's port. Without it, 1883, or 8883 with TLS.")] = None
    protocol: Annotated[Literal["mqtt", "mqtts"], doc("mqtts uses TLS.")] = "mqtt"
    username: Annotated[str, doc("The user's name.")] = ""
    password: Annotated[str, doc("The user's password.")] = ""
    client_id: Annotated[str, doc("The id to connect under. Without it, each trigger has one of its own.")] = ""
    clean: Annotated[bool, doc("Whether the broker drops the messages that come while nobody listens.")] = False
    ssl: Annotated[bool, doc("Uses TLS, whatever protocol says.")] = False
    ca: Annotated[str, doc("The certificates to trust, as PEM.")] = ""
    cert: Annotated[str, doc("The client's certificate, as PEM.")] = ""
    key: Annotated[str, doc("The client's private key, as PEM.")] = ""
    reject_unauthorized: Annotated[bool, doc("Whether the broker's certificate is checked.")] = True
    passwordless: Annotated[bool, doc("Has no effect.")] = False


class Smtp(_Data):
    host: Annotated[str, doc("The server's name or address.")]
    port: Annotated[int, doc("The server's port.")] = 465
    user: Annotated[str, doc("The user's name.")] = ""
    password: Annotated[str, doc("The user's password.")] = ""
    secure: Annotated[bool, doc("Begins with TLS. Otherwise STARTTLS is used if the server offers it.")] = True
    disable_start_tls: Annotated[bool, doc("Never uses STARTTLS.")] = False
    host_name: Annotated[str, doc("The name to greet the server with.")] = ""


class Imap(_Data):
    host: Annotated[str, doc("The server's name or address.")]
    port: Annotated[int, doc("The server's port.")] = 993
    user: Annotated[str, doc("The user's name.")]
    password: Annotated[str, doc("The user's password.")] = ""
    secure: Annotated[bool, doc("Begins with TLS. Otherwise STARTTLS is used if the server offers it.")] = True
    allow_unauthorized_certs: Annotated[bool, doc("Trusts any certificate.")] = False


class Rabbitmq(_Data):
    hostname: Annotated[str, doc("The broker's name or address.")]
    port: Annotated[int, doc("The broker's port.")] = 5672
    username: Annotated[str, doc("The user's name.")] = ""
    password: Annotated[str, doc("The user's password.")] = ""
    vhost: Annotated[str, doc("The virtual host.")] = "/"
    ssl: Annotated[bool, doc("Uses TLS.")] = False
    ca: Annotated[str, doc("The certificates to trust, as PEM.")] = ""
    passwordless: Annotated[bool, doc("Signs in with cert, if there is one, instead of the password.")] = True
    cert: Annotated[str, doc("The client's certificate, as PEM.")] = ""
    key: Annotated[str, doc("The client's private key, as PEM.")] = ""
    passphrase: Annotated[str, doc("What the key is encrypted with.")] = ""


class Crypto(_Data):
    hmac_secret: Annotated[str, doc("The secret for HMACs and for the signatures of webhooks.")] = ""
    sign_private_key: Annotated[str, doc("The key that signs, as PEM.")] = ""
    encryption_passphrase: Annotated[str, doc("With which the packaged node encrypts and decrypts.")] = ""
    encryption_public_key: Annotated[str, doc("With which the packaged node encrypts, as PEM.")] = ""
    encryption_private_key: Annotated[str, doc("With which the packaged node decrypts, as PEM.")] = ""
    hook_notes: Annotated[str, doc("What a packaged trigger keeps of its hook. Onceward writes it.")] = ""


KINDS: Mapping[str, type[Input]] = {
    "httpBasicAuth": HttpBasicAuth,
    "httpBearerAuth": HttpBearerAuth,
    "httpCustomAuth": HttpCustomAuth,
    "httpHeaderAuth": HttpHeaderAuth,
    "httpQueryAuth": HttpQueryAuth,
    "oAuth2Api": OAuth2Api,
    "postgres": Postgres,
    "jwtAuth": JwtAuth,
    "githubApi": GithubApi,
    "mqtt": Mqtt,
    "smtp": Smtp,
    "imap": Imap,
    "rabbitmq": Rabbitmq,
    "crypto": Crypto,
}
# n8n's export has these too: what was typed for a mode that is not supported.
_UNUSED = {
    "httpBearerAuth": ("useCustomAuth",),
    "httpHeaderAuth": ("useCustomAuth",),
    "oAuth2Api": ("serverUrl", "jwksUri", "inlineJwks"),
    "postgres": ("sshAuthenticateWith", "sshHost", "sshPort", "sshUser", "sshPassword", "privateKey", "passphrase"),
}
_PEM_FIELDS = {
    "jwtAuth": ("privateKey", "publicKey"),
    "mqtt": ("ca", "cert", "key"),
    "rabbitmq": ("ca", "cert", "key"),
    "crypto": ("signPrivateKey",),
}
_NUMBERS = ("port", "maxConnections", "tokenExpiredStatusCode")  # an export may have them as text
_DIGITS = re.compile(r"[0-9]{1,9}")


def checked_data(type_name: str, data: Mapping[str, Json]) -> dict[str, Json]:
    """What to store. n8n's API wants fields of other modes to be there and empty, so an empty field is no problem."""
    if type_name == OAUTH2:
        data = _for_its_grant(data)
    model, unused = KINDS[type_name], _UNUSED.get(type_name, ())
    names = model.field_names()
    kept = {
        name: int(value) if name in _NUMBERS and _DIGITS.fullmatch(str(value)) else value
        for name, value in data.items()
        if name not in unused and (value or (name in names and value not in (None, "")))
    }
    if unknown := [name for name in kept if name not in names]:
        raise BadInput(f"data.{unknown[0]}: is not supported for {type_name} (supported: {', '.join(names)})")
    model.read(kept, "data")
    return kept


def with_repaired_keys(type_name: str, data: Mapping[str, Json]) -> dict[str, Json]:
    """n8n stores a key as its one-line field left it. It is repaired on use, which serves those already stored."""
    return {**data, **{name: repaired_pem(data[name]) for name in _PEM_FIELDS.get(type_name, ()) if name in data}}


def defaults_of(type_name: str) -> dict[str, Json]:
    fields = KINDS[type_name].model_fields.items()
    return {field.alias or name: field.default for name, field in fields if not field.is_required()}


def with_implied_grant(data: Mapping[str, Json]) -> Mapping[str, Json]:
    """n8n leaves out a value that is its default, and its default grant is one with a sign-in."""
    is_implied = not data.get("grantType") and (data.get("authUrl") or data.get(TOKEN_FIELD))
    return {**data, "grantType": "authorizationCode"} if is_implied else data


def _for_its_grant(data: Mapping[str, Json]) -> Mapping[str, Json]:
    if not signs_in(data := with_implied_grant(data)):
        return {name: data[name] for name in data if name not in ("authUrl", "authQueryParameters")}
    if not data.get("authUrl") and not data.get(TOKEN_FIELD):
        raise BadInput("data.authUrl: is required for a grant with a sign-in")
    return data
