"""Webhook: starts an execution from an HTTP request."""

from collections.abc import Iterator

from engine.context.parameters import unsupported_options
from engine.inbound.paths import without_names
from engine.inbound.receiver import Receiver
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.webhook.reading import methods_of, path_of
from engine.nodes.triggers.webhook.receiver import WebhookReceiver
from engine.nodes.triggers.webhook.replies import REPLY_OPTIONS

_OPTIONS = (
    *REPLY_OPTIONS,
    *("allowedOrigins", "ignoreBots", "ipWhitelist", "onlyRunIf"),
    *("binaryData", "binaryPropertyName", "rawBody"),
)


class Webhook(WebhookTrigger):
    TYPE = "n8n-nodes-base.webhook"
    VERSIONS = (1, 1.1, 2, 2.1)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from unsupported_options(node.parameters.get("options", {}), _OPTIONS)
        self.receiver(node, workflow)

    def output_count(self, node: Node) -> int:
        return len(methods_of(node))

    def routes(self, node: Node) -> list[Route]:
        return [Route(method, without_names(path_of(node))) for method in methods_of(node)]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return WebhookReceiver(node, workflow, is_trigger=workflow.nodes[node.name].type == self.TYPE)


NODE_TYPES = [Webhook()]
