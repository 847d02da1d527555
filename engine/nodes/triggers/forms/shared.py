"""What the nodes that show a form have in common."""

from engine.context.node_context import NodeContext
from engine.expressions.template import parse_template
from engine.inbound.forms.model import FORM_METHOD, form_of
from engine.inbound.forms.parameters import FormParameters, Heading
from engine.model.values import Outputs, paired, passed_on
from engine.model.workflow import Node


def check_form(node: Node, parameters: FormParameters) -> None:
    """Raises NodeError for a form that cannot be shown. Only a run can judge one that has expressions."""
    if not parse_template(parameters.json).strings:
        form_of(parameters, Heading({}), node.type_version, "UTC")


async def await_form(
    context: NodeContext, parameters: FormParameters, heading: Heading, until: float | None
) -> Outputs:
    """The form is recorded as it is now, however long it waits. If `until` passes first, the input is passed on."""
    form = form_of(parameters, heading, context.node.type_version, context.timezone)
    item = await context.await_resume(FORM_METHOD, context.turn, until, form)
    return [[paired(item, 0)] if item else passed_on(context.items)]
