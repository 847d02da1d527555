"""Calls to a packaged hook. The package checks the signature, makes the items, and may give the answer."""

import asyncio
import secrets
from collections.abc import Mapping

import qs_codec
import structlog

from engine.context.triggers.context import TriggerContext, short_digest
from engine.hosting.gateway import Gateway
from engine.inbound.bodies import parse_body
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.guards import Guards
from engine.inbound.hooks import Registration, secret_of
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.inbound.triggers import Route
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.responses import Response, read_headers, respond, respond_empty
from engine.model.values import Json, Outputs, to_base64
from engine.model.workflow import Node
from engine.nodes.packaged.triggers.hosted_hook import HostedHook
from engine.packages.catalog import MissingPackage
from engine.threads import compute

# Where a service puts the id that its redeliveries keep. WhatsApp has none, but no two of its events are alike.
_EVENT_IDS = {
    f"n8n-nodes-base.{service}Trigger": path
    for service, path in {
        "box": "body.id",
        "chargebee": "body.id",
        "github": "headers.x-github-delivery",
        "jira": "headers.x-atlassian-webhook-identifier",
        "linear": "headers.linear-delivery",
        "payPal": "body.id",
        "shopify": "headers.x-shopify-webhook-id",
        "slack": "body.event_id",
        "stripe": "body.id",
        "telegram": "body.update_id",
        "trello": "body.action.id",
        "typeform": "body.event_id",
        "whatsApp": "base64",
    }.items()
}
_PATIENCE_SECONDS, _REGISTERING_SECONDS, _PAUSE_SECONDS = 60, 10, 0.1
_STARTED, _PASSED_OVER = respond({"message": "Workflow was started"}), respond({"message": "Webhook call received"})
_TRY_AGAIN = {"retry-after": "5"}

_logger = structlog.get_logger()


class Deliveries(Receiver):
    guards = Guards()

    def __init__(self, node: Node, names: Mapping[Route, str]) -> None:
        self._node = node
        self._names = names  # of the node's webhooks

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        """For a run by hand, whose input is the items."""
        given = _body_of(request)
        return [[{"json": each} for each in (given if isinstance(given, list) else [given])]]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):  # credentials are waited for through any outage
                return await self._accept(request, TriggerContext(context.workflow, self._node, context.runtime))
        except TimeoutError:
            raise CallRefused(503, "The trigger did not take this call in time.", _TRY_AGAIN) from None

    async def _accept(self, request: WebhookRequest, trigger: TriggerContext) -> Accepted:
        """A node that has no secret yet takes any call. So until it is registered, only a handshake gets through."""
        call = await compute(_for_host, request)
        if request.is_test:  # no hook is registered for a draft, so none has a secret to sign with
            hook = HostedHook(trigger, _no_registration())
            return await self._judge(trigger, hook, request, {**call, "headers": call["headers"] | hook.own_headers})
        hook = await _hook_of(trigger)
        accepted = await self._judge(trigger, hook, request, call)
        if hook.is_registered or _is_handshake(accepted):
            return accepted
        for _ in range(round(_REGISTERING_SECONDS / _PAUSE_SECONDS)):
            if (hook := await _hook_of(trigger)).is_registered:
                return await self._judge(trigger, hook, request, call)
            await asyncio.sleep(_PAUSE_SECONDS)
        raise CallRefused(503, "This hook has not been registered yet.", _TRY_AGAIN)

    async def _judge(self, trigger: TriggerContext, hook: HostedHook, request: WebhookRequest, call: Json) -> Accepted:
        name, gateway = self._names[Route(request.method, request.path)], Gateway(trigger)
        try:
            async with trigger.connection():
                result = await hook.perform(gateway, {"task": "delivery", "name": name, "request": call})
        except MissingPackage:
            raise
        except NodeError as error:  # it may quote the service, and the caller has not proved who it is
            _logger.warning("a delivery failed", workflow=trigger.workflow.id, node=self._node.name, error=str(error))
            raise NodeError("The trigger could not take this call. The server's log says why.") from None
        outputs: Outputs = result["outputs"]
        if not any(outputs):
            return Accepted([], _response(result.get("answer"), _PASSED_OVER))
        for item in (each for items in outputs for each in items):
            if not isinstance(item["json"], dict):
                raise CallRefused(422, "The body is not what this service sends.")
            if "headers" in item["json"]:  # some services send the secret itself
                item["json"]["headers"] = gateway.hide(item["json"]["headers"])
        return Accepted(outputs, _response(result.get("answer"), _STARTED), key=self._event_id(call))

    def _event_id(self, call: Json) -> str | None:
        found = (path := _EVENT_IDS.get(self._node.type)) and get_field(call, path)
        return short_digest(found) if found and isinstance(found, str | int) else None


async def _hook_of(trigger: TriggerContext) -> HostedHook:
    reference = secret_of(trigger.workflow.id, trigger.node)
    try:
        registration = Registration.of("", await trigger.find_credential(reference, [reference.type]))
    except NodeError:
        registration = _no_registration()
    return HostedHook(trigger, registration)


def _no_registration() -> Registration:
    return Registration("", secrets.token_hex(32), {})


def _body_of(request: WebhookRequest) -> Json:
    return parse_body(request.body, request.headers.get("content-type", "")).value


def _for_host(request: WebhookRequest) -> Json:
    url = f"/webhook/{request.path}?{qs_codec.encode(request.query)}".removesuffix("?")
    head = {"method": request.method, "url": url, "headers": request.headers, "query": request.query}
    body = _body_of(request)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        body = {"data": body, "files": {}}  # nodes expect files to be on disk, where the host cannot read
    return {**head, "body": body, "base64": to_base64(request.body)}


def _is_handshake(accepted: Accepted) -> bool:
    """A call that the node refuses or passes over may be a delivery that it cannot check yet."""
    response = accepted.response or _PASSED_OVER
    return not accepted.outputs and response["status"] < 400 and response is not _PASSED_OVER


def _response(answer: Json, otherwise: Response) -> Response:
    if answer is None:
        return otherwise
    status, headers = answer["status"], read_headers(answer["headers"].items())
    return respond(answer["body"], status, headers) if "body" in answer else respond_empty(status, headers)
