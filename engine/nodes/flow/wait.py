from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import versions
from engine.context.wait_limits import UNIT_SECONDS, Amount, WaitLimit, moment_of, seconds_of
from engine.inbound.authentication import CREDENTIAL_TYPES
from engine.inbound.forms.dialogue import mode_of
from engine.inbound.forms.parameters import FormOptions, FormParameters, Heading
from engine.inbound.guards import Guards
from engine.inbound.parameters import guards_of
from engine.inbound.triggers import Resumable, ResumePoint
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import Anything, Choice, DependsOnItem, Options, Parameters, Text, is_blank, is_expression
from engine.model.settings import OncewardSettings
from engine.model.values import Json, Outputs, paired, passed_on
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.forms.shared import await_form, check_form
from engine.nodes.triggers.webhook.parameters import METHODS, CallOptions, CallParameters
from engine.nodes.triggers.webhook.receiver import WebhookReceiver


class _Resume(Parameters):
    resume = Choice(
        "What ends the wait: an interval, a time, a call to `$execution.resumeUrl`, or the form at "
        "`$execution.resumeFormUrl`.",
        *("timeInterval", "specificTime", "webhook", "form"),
        fixed=True,
    )


_INTERVAL, _CALL, _FORM = map(_Resume.resume.is_, ("timeInterval", "webhook", "form"))


class _Interval(Amount):
    def in_use(self, value: Json) -> Json:
        return 0 if is_blank(value) else value


class _ResumeOptions(CallOptions):
    webhook_suffix = Text("A path that the call must add to the resume URL, which tells several waits apart.")


class WaitOptions(FormOptions, _ResumeOptions):
    pass


class WaitParameters(WaitLimit, FormParameters, Heading, CallParameters, _Resume):
    amount = _Interval("How many units to wait.", 5, when=_INTERVAL)
    unit = Choice("The unit of `amount`.", *UNIT_SECONDS, when=_INTERVAL)
    date_time = Anything(
        "The time, such as `2030-01-31T08:00`. Without an offset it is in the workflow's time zone.",
        "",
        when=_Resume.resume.is_("specificTime"),
    )
    http_method = Choice("The method of the call.", *METHODS, when=_CALL, fixed=True)
    authentication = Choice(
        "How callers prove who they are. A form can ask only for `basicAuth`.",
        *("none", *CREDENTIAL_TYPES),
        name="incomingAuthentication",
        when=_CALL | _FORM,
        fixed=True,
    )
    response_mode = CallParameters.response_mode.only(_CALL | _FORM)
    response_code = CallParameters.response_code.only(_CALL)
    response_data = CallParameters.response_data.only(_CALL)
    form_title = Heading.form_title.only(_FORM)
    form_description = Heading.form_description.only(_FORM)
    define_form = FormParameters.define_form.only(_FORM)
    limit_wait_time = WaitLimit.limit_wait_time.only(_CALL | _FORM)
    options = Options(WaitOptions, when=_CALL | _FORM, fixed=True)


class WaitParametersV1(WaitParameters):
    amount = WaitParameters.amount.with_default(1)
    unit = WaitParameters.unit.with_default("hours")


class Wait(Resumable[WaitParameters]):
    """Holds the execution for an interval, until a time, or until its resume URL is called or its form is sent."""

    TYPE = "n8n-nodes-base.wait"
    TITLE = "Wait"
    VERSIONS = versions(WaitParameters, 1.1) | versions(WaitParametersV1, 1)
    CREDENTIALS = tuple(CREDENTIAL_TYPES.values())

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        parameters = self.parameters(node)
        heeded = FormOptions.DECLARED if parameters.resume == "form" else _ResumeOptions.DECLARED
        for name in parameters.options.json:
            if name not in heeded and node.parameters["options"][name]:
                yield Unsupported(
                    f'the option "options.{name}" is not supported when "resume" is "{parameters.resume}"'
                )
        if parameters.resume == "form":
            mode_of(node, workflow)
            form_guards(node)
            check_form(node, parameters)
        self.resume_point(node)
        if not any(map(is_expression, parameters.json.values())):
            _until(parameters, 0, "UTC")

    def resume_point(self, node: Node) -> ResumePoint | None:
        parameters = self.parameters(node)
        if parameters.resume != "webhook":
            return None
        method, options = parameters.http_method, parameters.options
        # The workflow's own key and signature are about the call that starts it, not about this one.
        receiver = WebhookReceiver(node, parameters, [method], OncewardSettings(), never_parses=options.binary_data)
        try:
            suffix = _suffix(parameters)
        except DependsOnItem:
            suffix = None
        return ResumePoint(node.name, method, suffix, receiver, options.only_run_if or None)

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await self.resolve_once(context)
        until = _until(parameters, context.now(), context.timezone)
        if parameters.resume == "form":
            return await await_form(context, parameters, parameters, until)
        if parameters.resume == "webhook":
            if item := await context.await_resume(parameters.http_method, _suffix(parameters), until):
                return [[paired(item, 0)]]
        elif until is not None:
            await context.wait("wait", until)
        return [passed_on(context.items)]


def form_guards(node: Node) -> Guards:
    authentication = WaitParameters.as_written(node.parameters).authentication
    if authentication not in ("none", "basicAuth"):
        raise NodeError(f'"incomingAuthentication" is "{authentication}", but a form can ask only for basicAuth')
    return guards_of(node, authentication)


def _suffix(parameters: WaitParameters) -> str:
    return parameters.options.webhook_suffix.strip().strip("/")


def _until(parameters: WaitParameters, now: float, timezone: str) -> float | None:
    match parameters.resume:
        case "timeInterval":
            return now + seconds_of(parameters.amount, parameters.unit)
        case "specificTime":
            return moment_of(parameters.date_time, timezone)
    return parameters.deadline(now, timezone)


NODE_TYPES = [Wait()]
