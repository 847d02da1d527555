"""Form Trigger: starts an execution when a person sends its form."""

from collections.abc import Iterator

from engine.history.derived import FORM_PATH
from engine.inbound.context import CallContext
from engine.inbound.forms.dialogue import Dialogue, submission_in
from engine.inbound.forms.model import form_of, written_keys
from engine.inbound.forms.showing import Showing, ids_of
from engine.inbound.paths import has_parameters
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.errors import NodeError
from engine.model.values import Outputs, parse_json
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.forms.shared import form_problems, password_of
from engine.nodes.triggers.webhook.reading import guards_of, option, path_of


class FormTrigger(WebhookTrigger):
    TYPE = "n8n-nodes-base.formTrigger"
    VERSIONS = (1, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from form_problems(node, workflow, "path", "ignoreBots", "ipWhitelist", "includeUserInOutput")
        password_of(node, "authentication")
        self.routes(node)
        self.receiver(node, workflow)

    def routes(self, node: Node) -> list[Route]:
        """No webhook's path begins with a slash, so forms have a space of their own. Version 1 is a webhook in n8n."""
        chosen = node.parameters.get("path") if node.type_version < 2.2 else option(node, "path")
        path = path_of(node.model_copy(update={"parameters": {"path": chosen}}))
        if has_parameters(path):
            raise NodeError("a form's path cannot have :parameters")
        path = f"{path}/n8n-form" if node.type_version == 1 else FORM_PATH + path
        return [Route("GET", path), Route("POST", path)]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return _FormReceiver(node)


class _FormReceiver(Receiver):
    def __init__(self, node: Node) -> None:
        self.guards = guards_of(node, None)
        self._node = node

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        """For values that are given by hand, as JSON."""
        values = parse_json(request.body) or {}
        if not isinstance(values, dict):
            raise NodeError("the input must be a JSON object of the form's values")
        return [[{"json": {**values, "formMode": "test"}}]]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        parameters = await context.resolve(self._node.parameters, [[{"json": {}}]])
        form = form_of(parameters, self._node.type_version, context.workflow.timezone(context.runtime.timezone))
        submission = await submission_in(request, self.guards)
        field_ids = ids_of(form["fields"], written_keys(self._node.parameters, self._node.type_version, form))
        accepted = await Dialogue(form, context, Showing.new(field_ids)).take(request, submission)
        if accepted.outputs and request.query:
            accepted.outputs[0][0]["json"]["formQueryParameters"] = request.query
        # Also with mistakes, since an earlier version of the form may have taken the same submission.
        if submission and (sender := submission.token or request.headers.get("idempotency-key")):
            accepted.key = f"{sender}:{submission.digest}"
        return accepted
