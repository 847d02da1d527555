"""One call of the node, made through the log."""

import functools
import re
from collections.abc import Awaitable, Callable
from typing import cast

from engine.context.node_context import NodeContext
from engine.expressions.volatile import is_volatile, stable
from engine.history.calls import digest_of
from engine.http import Answer, HttpClient, Request, Result
from engine.model.credentials import Credential
from engine.model.errors import OutcomeUnknown
from engine.model.values import Json
from engine.model.workflow import Node, per_node
from engine.nodes.network.http_request.answers import CallFailed
from engine.nodes.network.http_request.authentication import OAUTH2, check_domain, secrets_of
from engine.nodes.network.http_request.draft import Draft
from engine.nodes.network.http_request.layout import parameters_of, request_template

_IS_NO_PAYLOAD = re.compile("[hH]eader|^options$")


@per_node
def _volatile_payload(node: Node) -> dict[str, Json] | None:
    """The parameters that make the method, the URL and the body, if those can change with the clock or by chance."""
    parameters = parameters_of(node)
    template = {name: value for name, value in request_template(parameters).items() if not _IS_NO_PAYLOAD.search(name)}
    return template if is_volatile([template, (parameters.get("options") or {}).get("pagination")]) else None


def _fingerprint(node: Node, draft: Draft) -> str | None:
    if (template := _volatile_payload(node)) is None:
        return None
    return digest_of(stable(template, {name: value for name, value in draft.parameters.items() if name in template}))


async def call(context: NodeContext, key: str, draft: Draft, credential: Credential | None) -> Answer:
    """Any status is an answer. Raises CallFailed if none came."""
    send = sender(context.http, draft, credential)
    fail_if_unknown = bool(draft.options.get("failOnUnknownOutcome"))
    result = await context.call(
        key,
        draft.request(),
        send,
        keyed=bool(draft.options.get("idempotencyKey", True)),
        fingerprint=_fingerprint(context.node, draft),
        fail_if_unknown=fail_if_unknown,
    )
    if "error" in result and fail_if_unknown and not result["unsent"]:
        raise OutcomeUnknown(result["error"])
    return answer_of(result)


def sender(http: HttpClient, draft: Draft, credential: Credential | None) -> Callable[[Request], Awaitable[Result]]:
    """Adds the credential's secrets. Raises NodeError if they may not go to the draft's URL."""
    if credential is None:
        return http.send
    check_domain(credential, draft.url)
    if credential.type == OAUTH2:
        return lambda request: http.oauth2.send(request, credential.data)
    return functools.partial(http.send, secrets=secrets_of(credential))


def answer_of(result: Json) -> Answer:
    if "error" in result:
        raise CallFailed(result["error"], result["code"])
    return cast(Answer, result)
