"""GitHub Trigger: leaves a webhook in a repository, and starts an execution for each delivery."""

import asyncio
import re
from collections.abc import Iterator

from engine.context.parameters import choice, field_names, fixed, unsupported_options
from engine.context.triggers.context import TriggerContext
from engine.inbound.bodies import parse_body
from engine.inbound.context import CallContext
from engine.inbound.guards import Guards, Signing
from engine.inbound.hooks import HookTrigger, secret_of
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.inbound.triggers import Route
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.responses import respond
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.github.api import RepositoryHooks

_CREDENTIAL = "githubApi"
_NAME = r"(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+"
# The editor takes a name, or a link to the page.
_LOCATORS = {
    "owner": re.compile(rf"({_NAME})|https?://[^/]+/({_NAME})(?:/.*)?"),
    "repository": re.compile(rf"({_NAME})|https?://[^/]+/{_NAME}/({_NAME})(?:/.*)?"),
}
_WEBHOOK_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")


class GithubTrigger(HookTrigger):
    TYPE = "n8n-nodes-base.githubTrigger"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from unsupported_options(fixed(node.parameters.get("options") or {}, "options"), ("insecureSSL",))
        choice(node.parameters, "authentication", "accessToken")
        if not _events(node):
            yield "it has no events"
        _repository(node)
        self.routes(node)

    def routes(self, node: Node) -> list[Route]:
        if not _WEBHOOK_ID.fullmatch(webhook_id := node.webhook_id or node.id or ""):
            raise NodeError('it needs a "webhookId" of letters, digits, - and _, which its URL is made from')
        return [Route("POST", f"{webhook_id}/webhook")]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return _Deliveries(Guards(signing=Signing("github", secret_of(workflow.id, node))))

    def place(self, node: Node) -> Json:
        return [_repository(node).lower(), node.credentials.get(_CREDENTIAL)]

    async def register(self, context: TriggerContext, url: str, secret: str) -> None:
        insecure = (context.node.parameters.get("options") or {}).get("insecureSSL")
        config = {"url": url, "content_type": "json", "insecure_ssl": "1" if insecure else "0", "secret": secret}
        await (await _hooks(context)).ensure(config, _events(context.node))

    async def unregister(self, context: TriggerContext, url: str) -> None:
        await (await _hooks(context)).remove(url)


class _Deliveries(Receiver):
    def __init__(self, guards: Guards) -> None:
        self.guards = guards

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        body = parse_body(request.body, request.headers.get("content-type", "")).value
        return [[{"json": {"body": body, "headers": request.headers, "query": request.query}}]]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        if request.headers.get("x-github-event") == "ping":
            return Accepted([], respond("OK"))
        outputs = await asyncio.to_thread(self.outputs_of, request)
        started = respond({"message": "Workflow was started"})
        return Accepted(outputs, started, key=request.headers.get("x-github-delivery"))


async def _hooks(context: TriggerContext) -> RepositoryHooks:
    return RepositoryHooks(context.http, await context.credential(_CREDENTIAL), _repository(context.node))


def _events(node: Node) -> list[str]:
    return field_names(fixed(node.parameters.get("events"), "events"))


def _repository(node: Node) -> str:
    """As `owner/name`."""
    return f"{_located(node, 'owner')}/{_located(node, 'repository').removesuffix('.git')}"


def _located(node: Node, name: str) -> str:
    given = node.parameters.get(name, "")
    text = str(fixed(given.get("value", "") if isinstance(given, dict) else given, name)).strip()
    if not (match := _LOCATORS[name].fullmatch(text)):
        raise NodeError(f'"{name}" must be a name or a link, not {shown(text)}')
    return match[1] or match[2]


NODE_TYPES = [GithubTrigger()]
