from collections.abc import Iterable

from engine.context.node_type import versions
from engine.history.derived import FORM_PATH
from engine.inbound.context import CallContext
from engine.inbound.forms.dialogue import Dialogue, submission_in
from engine.inbound.forms.model import form_of, written_keys
from engine.inbound.forms.parameters import FormOptions, FormParameters, Heading, ResponseMode
from engine.inbound.forms.showing import Showing, ids_of
from engine.inbound.guards import Guards
from engine.inbound.parameters import GuardOptions, guards_of
from engine.inbound.paths import has_parameters, served_path
from engine.inbound.receiver import Accepted, Receiver, WebhookRequest
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.errors import NodeError
from engine.model.parameters import Choice, Options, Text
from engine.model.values import Outputs, parse_json
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.forms.shared import check_form

_ABOUT_PATH = "What follows `/form/` in the URL; by default the node's `webhookId`."


class TriggerOptions(FormOptions, GuardOptions):
    IGNORED = (*FormOptions.IGNORED, "includeUserInOutput")

    path = Text(f"{_ABOUT_PATH} It counts from version 2.2 on.", fixed=True)


class TriggerParameters(ResponseMode, FormParameters, Heading):
    IGNORED = ("path", "requireExecuteAccess")

    authentication = Choice(
        "Whether the form asks for the user and password of the node's credential.",
        *("none", "basicAuth"),
        unsupported=["n8nUserAuth"],
        fixed=True,
    )
    options = Options(TriggerOptions, fixed=True)

    def chosen_path(self) -> str:
        return self.options.path


class EarlyTriggerParameters(TriggerParameters):
    path = Text(f"{_ABOUT_PATH} Version 1 is served at `/webhook/<path>/n8n-form`.", fixed=True)

    def chosen_path(self) -> str:
        return self.path


class FormTrigger(WebhookTrigger[TriggerParameters]):
    """Serves a form as a web page, and starts an execution with the answers of each person who sends it."""

    TYPE = "n8n-nodes-base.formTrigger"
    TITLE = "Form Trigger"
    VERSIONS = versions(TriggerParameters, 2.2, 2.3, 2.4, 2.5, 2.6) | versions(EarlyTriggerParameters, 1, 2, 2.1)
    CREDENTIALS = ("httpBasicAuth",)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        check_form(node, self.parameters(node))
        self.routes(node)
        self.receiver(node, workflow)
        return ()

    def routes(self, node: Node) -> list[Route]:
        """No webhook's path begins with a slash, so forms have a space of their own. Version 1 is a webhook in n8n."""
        path = served_path(self.parameters(node).chosen_path(), node.webhook_id)
        if has_parameters(path):
            raise NodeError("a form's path cannot have :parameters")
        path = f"{path}/n8n-form" if node.type_version == 1 else FORM_PATH + path
        return [Route("GET", path), Route("POST", path)]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return _FormReceiver(node, self.parameters(node))


def trigger_guards(node: Node) -> Guards:
    """They also guard the form's later pages."""
    parameters = TriggerParameters.as_written(node.parameters)
    return guards_of(node, parameters.authentication, parameters.options)


class _FormReceiver(Receiver):
    def __init__(self, node: Node, written: TriggerParameters) -> None:
        self.guards = trigger_guards(node)
        self._version = node.type_version
        self._written = written

    def outputs_of(self, request: WebhookRequest) -> Outputs:
        """For values that are given by hand, as JSON."""
        values = parse_json(request.body) or {}
        if not isinstance(values, dict):
            raise NodeError("the input must be a JSON object of the form's values")
        return [[{"json": {**values, "formMode": "test"}}]]

    async def accept(self, request: WebhookRequest, context: CallContext) -> Accepted:
        parameters = TriggerParameters(await context.resolve(self._written.json, [[{"json": {}}]]))
        form = form_of(parameters, parameters, self._version, context.workflow.timezone(context.runtime.timezone))
        submission = await submission_in(request, self.guards)
        field_ids = ids_of(form["fields"], written_keys(self._written, self._version, form))
        accepted = await Dialogue(form, context, Showing.new(field_ids)).take(request, submission)
        if accepted.outputs and request.query:
            accepted.outputs[0][0]["json"]["formQueryParameters"] = request.query
        # Also with mistakes, since an earlier version of the form may have taken the same submission.
        if submission and (sender := submission.token or request.headers.get("idempotency-key")):
            accepted.key = f"{sender}:{submission.digest}"
        return accepted
