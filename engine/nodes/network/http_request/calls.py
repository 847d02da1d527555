"""The calls for one item, made through the log."""

import functools
from collections.abc import Awaitable, Callable
from typing import cast

from msgspec import Struct

from engine.context.calling import CallOptions
from engine.context.credentials import OAUTH2, uses_oauth2
from engine.context.node_context import NodeContext
from engine.context.triggers.context import TriggerContext
from engine.hosting.signing import send_signed
from engine.http import Answer, Request, Result
from engine.model.credentials import Credential
from engine.model.errors import NodeError, OutcomeUnknown
from engine.model.values import Json
from engine.nodes.network.http_request.answers import CallFailed
from engine.nodes.network.http_request.authentication import SIGNED_HERE, check_domain, secrets_of
from engine.nodes.network.http_request.spec import RequestSpec
from engine.packages.catalog import installed


class Caller(Struct, frozen=True):
    context: NodeContext
    credential: Credential | None
    options: CallOptions
    fingerprint: str | None

    async def call(self, key: str, spec: RequestSpec) -> Answer:
        """Any status is an answer. Raises CallFailed if none came."""
        send, fail_if_unknown = sender(self.context, spec, self.credential), self.options.fail_on_unknown_outcome
        result = await self.context.call(
            key,
            spec.request(),
            send,
            keyed=self.options.idempotency_key,
            fingerprint=self.fingerprint,
            fail_if_unknown=fail_if_unknown,
        )
        if "error" in result and fail_if_unknown and not result["unsent"]:
            raise OutcomeUnknown(result["error"])
        return answer_of(result)


def sender(
    context: NodeContext | TriggerContext, spec: RequestSpec, credential: Credential | None
) -> Callable[[Request], Awaitable[Result]]:
    """Adds the credential's secrets. Raises NodeError if they may not go to the spec's URL."""
    if credential is None:
        return context.http.send
    check_domain(credential, spec.url)
    if credential.type in SIGNED_HERE and credential.type != OAUTH2:
        return functools.partial(context.http.send, secrets=secrets_of(credential))
    if uses_oauth2(credential):
        return lambda request: context.http.oauth2.send(request, credential)
    if not ((described := installed().credential_types.get(credential.type)) and described.signs):
        raise NodeError(f"no installed package says how to send a credential of the type {credential.type}")
    return functools.partial(send_signed, context, credential)


def answer_of(result: Json) -> Answer:
    if "error" in result:
        raise CallFailed(result["error"], result["code"])
    return cast(Answer, result)
