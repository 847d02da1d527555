"""The HTTP call of a schedule. Its input item describes the call, so that all such schedules share one workflow."""

import functools
import random
from collections.abc import Iterable, Sequence
from typing import NotRequired, TypedDict, cast
from urllib.parse import urlsplit

from multidict import CIMultiDict

from engine.context.credentials import OAUTH2
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.history.calls import KEY_HEADER
from engine.history.retrying import retry_after_seconds
from engine.http import Answer, Request, Result
from engine.http.encoding import JSON_TYPE
from engine.http.messages import bytes_of, content_of
from engine.inbound.signatures import sign_standard
from engine.model.credentials import Credential, Reference
from engine.model.errors import NodeError
from engine.model.parameters import Parameters
from engine.model.values import Json, Outputs, dump_json
from engine.model.workflow import Node, Workflow
from engine.nodes.network.http_request.authentication import GENERIC_TYPES, check_domain, secrets_of

SIGNING_TYPES = ("crypto",)

_LONGEST_BACKOFF_SECONDS = 3600
_KEPT_BYTES = 16 * 2**10
_TRANSIENT_STATUSES = frozenset({408, 425, 429})
_PERMANENT_ERRORS = frozenset({"ERR_INVALID_REQUEST", "ERR_TOO_LARGE", "EACCES"})


class Call(TypedDict):
    method: str
    url: str
    headers: dict[str, str]
    body: NotRequired[Json]
    timeoutSeconds: int
    retries: int
    backoffSeconds: int
    credentialId: NotRequired[str]
    signingCredentialId: NotRequired[str]


class ScheduledCall(NodeType[Parameters]):
    """Makes the HTTP call of a schedule. It is internal, and a workflow cannot use it."""

    TYPE = "onceward.scheduledCall"
    TITLE = "Scheduled Call"
    VERSIONS = versions(Parameters, 1)
    INTERNAL = True

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        # In any other workflow, whoever shapes its input could send any credential anywhere.
        return [NodeError("this node serves only the HTTP targets of schedules; use HTTP Request")]

    async def execute(self, context: NodeContext) -> Outputs:
        call = cast(Call, context.items[0]["json"])
        request = request_of(call)
        send, tries = functools.partial(_send, context, call), 0
        holder = holder_of_call(str(context.workflow_id), call["url"])
        while True:
            tries += 1
            result = await context.call(f"try-{tries}", request, send, slot="call", keyed=True, holder=holder)
            if "status" in result and 200 <= result["status"] < 300:
                return [[{"json": {**result, "tries": tries}, "pairedItem": {"item": 0}}]]
            if tries > call["retries"] or not _is_transient(result):
                cause = result.get("error") or f"the answer was {result['status']} {result['reason']}".strip()
                raise NodeError(cause, tries=tries, status=result.get("status"), code=result.get("code"))
            backoff = min(call["backoffSeconds"] * 2 ** (tries - 1), _LONGEST_BACKOFF_SECONDS) * random.uniform(1, 1.2)
            asked = retry_after_seconds([result], context.now())
            await context.wait(f"backoff-{tries}", context.now() + max(backoff, asked))


def request_of(call: Call) -> Request:
    """A redirect is a failure: following one would turn a POST into a GET and call that a success."""
    request: Request = {"method": call["method"], "url": call["url"], "timeout": call["timeoutSeconds"]}
    headers = {}
    if "body" in call:
        is_text = isinstance(call["body"], str)
        request["body"] = call["body"] if is_text else dump_json(call["body"])
        headers["content-type"] = "text/plain; charset=utf-8" if is_text else JSON_TYPE
    request["headers"] = headers | {name.lower(): value for name, value in call["headers"].items()}
    request["max_redirects"] = 0
    return request


async def _send(context: NodeContext, call: Call, request: Request) -> Result:
    """Credentials are read and the request is signed anew for each try: a receiver refuses an old timestamp."""
    credential = await _credential(context, call.get("credentialId"), GENERIC_TYPES)
    secrets = secrets_of(credential) if credential and credential.type != OAUTH2 else None
    if credential:
        check_domain(credential, request["url"])
    if signer := await _credential(context, call.get("signingCredentialId"), SIGNING_TYPES):
        if secrets and secrets.body:
            raise NodeError("a signed call cannot use a credential that changes its body")
        request = _signed(request, signer, context.now())
    if credential and credential.type == OAUTH2:
        result = await context.http.oauth2.send(request, credential)
    else:
        result = await context.http.send(request, secrets)
    return result if "error" in result else _shortened(result)


async def _credential(context: NodeContext, key: str | None, types: Sequence[str]) -> Credential | None:
    return await context.find_credential(Reference(types[0], key, key), types) if key else None


def _signed(request: Request, signer: Credential, now: float) -> Request:
    message_id, timestamp = CIMultiDict(request["headers"])[KEY_HEADER], str(int(now))
    signature = sign_standard(signer.data.get("hmacSecret", ""), message_id, timestamp, bytes_of(request))
    added = {"webhook-id": message_id, "webhook-timestamp": timestamp, "webhook-signature": signature}
    return {**request, "headers": request["headers"] | added}


def _shortened(answer: Answer) -> Answer:
    """Nothing reads the answer but an operator, and the log would keep it for every run."""
    head = {"status": answer["status"], "reason": answer["reason"], "headers": answer["headers"]}
    content = {"body": answer["body"][:_KEPT_BYTES]} if "body" in answer else content_of(bytes_of(answer)[:_KEPT_BYTES])
    return cast(Answer, {**head, **content})


def _is_transient(result: Json) -> bool:
    if "error" in result:
        return result["code"] not in _PERMANENT_ERRORS
    return result["status"] >= 500 or result["status"] in _TRANSIENT_STATUSES


NODE_TYPES = [ScheduledCall()]


def holder_of_call(workflow_id: str, url: str) -> str:
    """All such schedules are one workflow, so each host has a share of its own in a budget."""
    return f"{workflow_id}/{urlsplit(url).netloc.rpartition('@')[2]}"
