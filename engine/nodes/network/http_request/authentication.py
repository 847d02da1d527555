"""From the node's credential to the secrets that go with a request."""

from engine.context.credentials import OAUTH2
from engine.context.node_context import NodeContext
from engine.context.triggers.context import TriggerContext
from engine.http import Secrets
from engine.http.encoding import basic_authorization, text_of
from engine.http.hops import parse_url
from engine.model.credentials import Credential
from engine.model.errors import NodeError
from engine.model.parameters import Choice, Parameters, Text
from engine.nodes.network.http_request.json_text import json_object

GENERIC_TYPES = ("httpHeaderAuth", "httpBasicAuth", "httpBearerAuth", "httpQueryAuth", "httpCustomAuth", OAUTH2)
SIGNED_HERE = (*GENERIC_TYPES, "githubApi")  # the others need their package


class Authenticated(Parameters):
    authentication = Choice(
        "Whether to send a credential, and whether the node names it by a generic type or by that of a service.",
        *("none", "genericCredentialType", "predefinedCredentialType"),
        fixed=True,
    )
    generic_auth_type = Choice(
        "The credential's type, which is also its key in the node's `credentials`.",
        *GENERIC_TYPES,
        default="",
        unsupported=("httpDigestAuth", "oAuth1Api"),
        when=authentication.is_("genericCredentialType"),
        required=True,
        fixed=True,
    )
    node_credential_type = Text(
        "The credential's key in the node's `credentials`, such as `stripeApi`. A generic one can stand in.",
        when=authentication.is_("predefinedCredentialType"),
        required=True,
        fixed=True,
    )

    @property
    def credential_type(self) -> str | None:
        """The name under which the node refers to its credential."""
        if (kind := self.authentication) == "none":
            return None
        return self.generic_auth_type if kind == "genericCredentialType" else self.node_credential_type


async def credential_of(context: NodeContext | TriggerContext, name: str | None) -> Credential | None:
    """Any generic credential can stand in for the type of a particular service."""
    return await context.credential(name, [name] if name in GENERIC_TYPES else [name, *GENERIC_TYPES]) if name else None


def check_domain(credential: Credential, url: str) -> None:
    restriction = credential.data.get("allowedHttpRequestDomains", "all")
    if restriction == "all":
        return
    host = parse_url(url).host or ""
    listed = text_of(credential.data.get("allowedDomains")).lower().split(",") if restriction == "domains" else []
    if not any(host.endswith(each[1:]) if each.startswith("*.") else host == each for each in map(str.strip, listed)):
        raise NodeError(f'the credential "{credential.name}" may not be sent to {host}')


def secrets_of(credential: Credential) -> Secrets:
    data = {name: text_of(value) for name, value in credential.data.items()}
    match credential.type:
        case "httpHeaderAuth":
            key = data.get("value", "").strip().rpartition(" ")[2]  # without a scheme such as Bearer
            return Secrets(headers={data.get("name", "").strip(): data.get("value", "")}, keys=[key])
        case "httpBasicAuth":
            return Secrets(headers=basic_authorization(data.get("user", ""), data.get("password", "")))
        case "httpBearerAuth":
            token = data.get("token", "").strip()
            return Secrets(headers={"authorization": f"Bearer {token}"}, keys=[token])
        case "githubApi":
            token = data.get("accessToken", "").strip()
            return Secrets(headers={"authorization": f"token {token}"}, keys=[token])
        case "httpQueryAuth":
            return Secrets(query={data.get("name", ""): data.get("value", "")}, keys=[data.get("value", "")])
    custom = json_object(data.get("json", ""), f'the credential "{credential.name}"')
    headers, query, body = (
        json_object(custom.get(part) or {}, f'"{part}" in the credential "{credential.name}"')
        for part in ("headers", "qs", "body")
    )
    return Secrets({name: text_of(value) for name, value in headers.items()}, query, body)
