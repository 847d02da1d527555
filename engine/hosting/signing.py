"""Lets HTTP Request send a credential of a type that a package declares."""

from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from engine.context.node_context import NodeContext
from engine.context.triggers.context import TriggerContext
from engine.hosting.gateway import Gateway
from engine.hosting.tasks import perform
from engine.http import Request, Result, Secrets
from engine.http.encoding import basic_authorization, text_of
from engine.http.messages import NoAnswer
from engine.model.credentials import Credential
from engine.model.errors import FatalError, NodeError
from engine.model.values import Json, parse_json


async def send_signed(context: NodeContext | TriggerContext, credential: Credential, request: Request) -> Result:
    """A session that has expired is replaced, and the request gets one more try."""
    gateway, given = Gateway(context), _for_package(request)
    gateway.secrets.add_credential(credential)
    for has_expired in (False, True):
        start = {"credentialType": credential.type, "data": dict(credential.data), "hasExpired": has_expired}
        try:
            signed = await perform(context, gateway, {"task": "authenticate", "request": given, **start})
        except FatalError:
            raise
        except NodeError as error:
            return NoAnswer(
                error=f'the credential "{credential.name}" failed: {error}', code="ERR_SIGNING", unsent=True
            )
        gateway.secrets.add(signed["secrets"])
        added = _added(given, signed["request"], gateway.secrets.to_redact)
        result = await context.http.send({**request, "url": _url_of(request, given, signed["request"])}, added)
        if result.get("status") != 401 or not signed["expires"]:
            break
    return result


def _for_package(request: Request) -> dict[str, Json]:
    """Templates add fields to a body that is an object."""
    url, _, query = request["url"].partition("?")
    body: Json = request.get("body")
    with suppress(ValueError):
        body = parsed if isinstance(parsed := parse_json(body or ""), dict) else body
    head = {"method": request["method"], "url": url, "headers": request.get("headers", {})}
    return {**head, "qs": dict(parse_qsl(query, keep_blank_values=True)), **({"body": body} if body else {})}


def _added(given: Json, signed: Json, known: Secrets) -> Secrets:
    """Kept apart from the request, so that a redirect to another host loses them."""

    def changed(part: str) -> dict[str, Json]:
        before, after = given.get(part), signed.get(part)
        if not isinstance(after, dict):
            return {}
        return {
            name: value for name, value in after.items() if not isinstance(before, dict) or before.get(name) != value
        }

    headers = {name: text_of(value) for name, value in changed("headers").items() if value is not None}
    if login := signed.get("auth"):
        headers |= basic_authorization(text_of(login.get("username")), text_of(login.get("password")))
    return Secrets(headers, changed("qs"), changed("body"), known.keys)


def _url_of(request: Request, given: Json, signed: Json) -> str:
    """A credential that signs the whole URL gives it back in its own spelling."""
    url = str(signed.get("url") or given["url"])
    return url if url != given["url"] and urlsplit(url).hostname == urlsplit(given["url"]).hostname else request["url"]
