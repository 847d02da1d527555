"""GitHub Trigger: leaves a webhook in a repository, and starts an execution for each delivery."""

import re
from collections.abc import Iterator

from engine.context.node_type import versions
from engine.context.triggers.context import TriggerContext
from engine.inbound.bodies import parse_body
from engine.inbound.context import CallContext
from engine.inbound.guards import Guards, Signing
from engine.inbound.hooks import HookTrigger, Registration, secret_of
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.inbound.triggers import Route
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.parameters import Choice, Flag, Locator, Names, Options, Parameters
from engine.model.responses import respond
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.github.api import RepositoryHooks
from engine.threads import compute

_CREDENTIAL = "githubApi"
_NAME = r"(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+"
# The editor takes a name, or a link to the page.
_LOCATORS = {
    "owner": re.compile(rf"({_NAME})|https?://[^/]+/({_NAME})(?:/.*)?"),
    "repository": re.compile(rf"({_NAME})|https?://[^/]+/{_NAME}/({_NAME})(?:/.*)?"),
}
_WEBHOOK_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")


class _NameOrLink(Locator):
    def read(self, value: Json, parameters: Parameters) -> str:
        if not (match := _LOCATORS[self.name].fullmatch(text := super().read(value, parameters).strip())):
            raise self.error(parameters, f"must be a name or a link, not {shown(text)}")
        return match[1] or match[2]


class _Options(Parameters):
    insecure_ssl = Flag("Lets GitHub accept any TLS certificate of this server.", name="insecureSSL", fixed=True)


class GithubParameters(Parameters):
    authentication = Choice(
        "The kind of credential.", "accessToken", unsupported=("oAuth2", "githubAppApi"), fixed=True
    )
    owner = _NameOrLink("The user or organisation, by name or by a link.", required=True, fixed=True)
    repository = _NameOrLink("The repository, by name or by a link.", required=True, fixed=True)
    events = Names("GitHub's names of the events, such as `push`, or `*` for all.", fixed=True)
    options = Options(_Options, fixed=True)

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.repository.removesuffix('.git')}"


class GithubTrigger(HookTrigger[GithubParameters]):
    """Registers a webhook in a GitHub repository, and starts an execution for each event that it delivers."""

    TYPE = "n8n-nodes-base.githubTrigger"
    TITLE = "GitHub Trigger"
    VERSIONS = versions(GithubParameters, 1)
    CREDENTIALS = (_CREDENTIAL,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        if not self.parameters(node).events:
            yield NodeError("it has no events")
        self.routes(node)

    def routes(self, node: Node) -> list[Route]:
        if not _WEBHOOK_ID.fullmatch(webhook_id := node.webhook_id or node.id or ""):
            raise NodeError('it needs a "webhookId" of letters, digits, - and _, which its URL is made from')
        return [Route("POST", f"{webhook_id}/webhook")]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return _Deliveries(Guards(signing=Signing("github", secret_of(workflow.id, node))))

    def place(self, node: Node) -> Json:
        return [self.parameters(node).full_name.lower(), node.credentials.get(_CREDENTIAL)]

    async def register(self, context: TriggerContext, registration: Registration) -> None:
        parameters, (url, secret, _) = self.parameters(context.node), registration
        insecure = parameters.options.insecure_ssl
        config = {"url": url, "content_type": "json", "insecure_ssl": "1" if insecure else "0", "secret": secret}
        await (await self._hooks(context)).ensure(config, parameters.events)

    async def unregister(self, context: TriggerContext, registration: Registration) -> None:
        await (await self._hooks(context)).remove(registration.url)

    async def _hooks(self, context: TriggerContext) -> RepositoryHooks:
        credential = await context.credential(_CREDENTIAL)
        return RepositoryHooks(context.http, credential, self.parameters(context.node).full_name)


class _Deliveries(Receiver):
    def __init__(self, guards: Guards) -> None:
        self.guards = guards

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        body = parse_body(request.body, request.headers.get("content-type", "")).value
        return [[{"json": {"body": body, "headers": request.headers, "query": request.query}}]]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        if request.headers.get("x-github-event") == "ping":
            return Accepted([], respond("OK"))
        outputs = await compute(self.outputs_of, request)
        started = respond({"message": "Workflow was started"})
        return Accepted(outputs, started, key=request.headers.get("x-github-delivery"))


NODE_TYPES = [GithubTrigger()]
