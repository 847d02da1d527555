from collections.abc import Iterable

from engine.context.node_type import versions
from engine.inbound.authentication import CREDENTIAL_TYPES
from engine.inbound.paths import has_parameters, served_path, without_names
from engine.inbound.receiver import Receiver
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.errors import NodeError
from engine.model.parameters import Choices, Flag, Parameters, Text
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.webhook.parameters import METHODS, CallParameters
from engine.nodes.triggers.webhook.receiver import WebhookReceiver
from engine.nodes.triggers.webhook.replies import mismatch_of


class _Address(Parameters):
    path = Text(
        "What follows `/webhook/` in the URL; by default the node's `webhookId`. A segment such as `:id` matches any, "
        "and puts the path under the `webhookId`.",
        fixed=True,
    )
    multiple_methods = Flag("Takes a list of methods, by default GET and POST, with an output for each.", verbatim=True)
    http_method = Choices("The method, or with `multipleMethods` a list.", *METHODS, default=["GET"], fixed=True)

    def methods(self) -> list[str]:
        written = self.json.get("httpMethod")
        if isinstance(written, list) and not self.multiple_methods:
            raise NodeError('"httpMethod" can be a list only with "multipleMethods"')
        return ["GET", "POST"] if written is None and self.multiple_methods else self.http_method


class WebhookParameters(CallParameters, _Address):
    IGNORED = ("requireExecuteAccess",)


class Webhook(WebhookTrigger[WebhookParameters]):
    """Starts an execution for each HTTP call. Its item holds the call's `headers`, `params`, `query` and `body`."""

    TYPE = "n8n-nodes-base.webhook"
    TITLE = "Webhook"
    VERSIONS = versions(WebhookParameters, 1, 1.1, 2, 2.1)
    CREDENTIALS = tuple(CREDENTIAL_TYPES.values())

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        self.receiver(node, workflow)
        return ()

    def output_count(self, node: Node) -> int:
        return len(self.parameters(node).methods())

    def routes(self, node: Node) -> list[Route]:
        parameters = self.parameters(node)
        path = without_names(served_path(parameters.path, node.webhook_id))
        return [Route(method, path) for method in parameters.methods()]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        parameters = self.parameters(node)
        path = served_path(parameters.path, node.webhook_id)
        return WebhookReceiver(
            node,
            parameters,
            parameters.methods(),
            workflow.settings.onceward,
            never_parses=node.type_version == 1 and parameters.options.binary_data,
            pattern=path if has_parameters(path) else None,
            fault=mismatch_of(node, workflow, parameters.response_mode),
        )


NODE_TYPES = [Webhook()]
