"""Wait: holds the execution for an interval, until a time, or until its resume URL or its form is used."""

from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.parameters import choice, fixed, in_use
from engine.context.wait_limits import UNIT_SECONDS, limit_of, moment_of, seconds_of
from engine.inbound.triggers import Listener, Resumable
from engine.model.conversion import as_text
from engine.model.parameters import is_expression
from engine.model.values import Json, Outputs, paired, passed_on
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.forms.shared import await_form, form_problems, password_of
from engine.nodes.triggers.webhook import Webhook
from engine.nodes.triggers.webhook.reading import METHODS

_RESUMES = ("timeInterval", "specificTime", "webhook", "form")


class Wait(Resumable):
    TYPE = "n8n-nodes-base.wait"
    VERSIONS = (1, 1.1)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        if listener := self.listener(node):
            yield from Webhook().problems(listener.webhook, workflow)
        elif _shows_form(node):
            yield from form_problems(node, workflow)
            password_of(node, "incomingAuthentication")
        parameters = _parameters_in_use(node)
        if not any(map(is_expression, parameters.values())):
            _until(node, {name: fixed(each, name) for name, each in parameters.items() if name != "options"}, 0, "UTC")

    def listener(self, node: Node) -> Listener | None:
        if choice(node.parameters, "resume", *_RESUMES) != "webhook":
            return None
        options = dict(node.parameters.get("options", {}))
        suffix = options.pop("webhookSuffix", "")
        parameters = node.parameters | {
            "authentication": node.parameters.get("incomingAuthentication", "none"),
            "options": options,
            "path": "resume",
        }
        return Listener(
            node.model_copy(update={"type": Webhook.TYPE, "type_version": 1, "parameters": parameters}),
            choice(node.parameters, "httpMethod", *METHODS),
            None if is_expression(suffix) else _suffix(fixed(suffix, "webhookSuffix")),
        )

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await context.resolve_once(_parameters_in_use(context.node))
        until = _until(context.node, parameters, context.now(), context.timezone)
        if _shows_form(context.node):
            return await await_form(context, parameters, until)
        if listener := self.listener(context.node):
            suffix = _suffix(parameters.get("options", {}).get("webhookSuffix"))
            if item := await context.await_resume(listener.method, suffix, until):
                return [[paired(item, 0)]]
        elif until is not None:
            await context.wait("wait", until)
        return [passed_on(context.items)]


def _parameters_in_use(node: Node) -> dict[str, Json]:
    match choice(node.parameters, "resume", *_RESUMES):
        case "timeInterval":
            parameters = in_use(node.parameters, "amount", "unit")
            return parameters | {"amount": 0} if parameters.get("amount") in ("", "=") else parameters
        case "specificTime":
            return in_use(node.parameters, "resume", "dateTime")
    return {name: value for name, value in node.parameters.items() if name not in ("amount", "unit", "dateTime")}


def _shows_form(node: Node) -> bool:
    return node.parameters.get("resume") in ("form", "=form")


def _suffix(value: Json) -> str:
    return as_text(value).strip().strip("/")


def _until(node: Node, parameters: dict[str, Json], now: float, timezone: str) -> float | None:
    if parameters.get("resume") in ("webhook", "form"):
        return limit_of(parameters, now, timezone)
    if parameters.get("resume") == "specificTime":
        return moment_of(parameters.get("dateTime", ""), timezone)
    defaults = {"amount": 1, "unit": "hours"} if node.type_version == 1 else {"amount": 5, "unit": "seconds"}
    interval = defaults | parameters
    return now + seconds_of(interval["amount"], choice(interval, "unit", *UNIT_SECONDS))


NODE_TYPES = [Wait()]
