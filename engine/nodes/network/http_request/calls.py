"""The calls for one item, made through the log."""

import functools
from collections.abc import Awaitable, Callable
from typing import NamedTuple, cast

from engine.context.calling import CallOptions
from engine.context.node_context import NodeContext
from engine.http import Answer, HttpClient, Request, Result
from engine.model.credentials import Credential
from engine.model.errors import OutcomeUnknown
from engine.model.values import Json
from engine.nodes.network.http_request.answers import CallFailed
from engine.nodes.network.http_request.authentication import OAUTH2, check_domain, secrets_of
from engine.nodes.network.http_request.spec import RequestSpec


class Caller(NamedTuple):
    context: NodeContext
    credential: Credential | None
    options: CallOptions
    fingerprint: str | None

    async def call(self, key: str, spec: RequestSpec) -> Answer:
        """Any status is an answer. Raises CallFailed if none came."""
        send, fail_if_unknown = sender(self.context.http, spec, self.credential), self.options.fail_on_unknown_outcome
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
    http: HttpClient, spec: RequestSpec, credential: Credential | None
) -> Callable[[Request], Awaitable[Result]]:
    """Adds the credential's secrets. Raises NodeError if they may not go to the spec's URL."""
    if credential is None:
        return http.send
    check_domain(credential, spec.url)
    if credential.type == OAUTH2:
        return lambda request: http.oauth2.send(request, credential)
    return functools.partial(http.send, secrets=secrets_of(credential))


def answer_of(result: Json) -> Answer:
    if "error" in result:
        raise CallFailed(result["error"], result["code"])
    return cast(Answer, result)
