"""What the nodes that show a form have in common."""

from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.parameters import choice, rows, unsupported_options
from engine.expressions.template import take_apart
from engine.inbound.forms.dialogue import mode_of
from engine.inbound.forms.model import form_of, kind_of
from engine.inbound.guards import Guards
from engine.model.credentials import reference_of
from engine.model.parameters import is_expression
from engine.model.values import Json, Outputs, paired, passed_on
from engine.model.workflow import Node, Workflow

FORM_METHOD = "FORM"  # of a wait that no call to the resume URL can end

# No page carries an attribution, so that option has nothing to switch.
_OPTIONS = ("appendAttribution", "buttonLabel", "formSubmittedText", "respondWithOptions", "useWorkflowTimezone")


def form_problems(node: Node, workflow: Workflow, *own_options: str) -> Iterator[str]:
    yield from unsupported_options(node.parameters.get("options", {}), (*_OPTIONS, *own_options))
    mode_of(node, workflow)
    for definition in rows(node.parameters, "formFields", "values"):
        if not is_expression(definition.get("fieldType")):
            kind_of(definition)
    expressions, fill = take_apart(node.parameters)
    if not expressions:
        form_of(fill(()), node.type_version, "UTC")


def password_of(node: Node, parameter: str) -> Guards:
    asks = choice(node.parameters, parameter, "none", "basicAuth") == "basicAuth"
    return Guards(authentication=reference_of(node, "httpBasicAuth") if asks else None)


async def await_form(context: NodeContext, parameters: dict[str, Json], until: float | None) -> Outputs:
    """The form is recorded as it is now, however long it waits. Past the limit the input goes on."""
    form = form_of(parameters, context.node.type_version, context.timezone)
    turn = f"{context.node.name}:{len(context.earlier_runs)}"
    item = await context.await_resume(FORM_METHOD, turn, until, form)
    return [[paired(item, 0)] if item else passed_on(context.items)]
