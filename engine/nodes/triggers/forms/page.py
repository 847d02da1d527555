"""Form: the next page of a form, or its ending."""

from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import choice, unsupported_options
from engine.context.wait_limits import limit_of
from engine.inbound.forms.dialogue import FORM_NODE
from engine.inbound.forms.model import THANKS, Ending, redirect_to
from engine.inbound.forms.pages import ending_page
from engine.model.conversion import as_text
from engine.model.values import Json, Outputs, passed_on
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.forms.shared import await_form, form_problems
from engine.nodes.triggers.forms.trigger import FormTrigger


class FormPage(NodeType):
    TYPE = FORM_NODE
    VERSIONS = (1, 2.3, 2.4, 2.5)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        triggers = (each.name for each in workflow.nodes.values() if each.type == FormTrigger.TYPE)
        if not any(node.name in workflow.downstream(name) for name in triggers):
            yield "a Form node must come after a Form Trigger"
        if _is_ending(node):
            choice(node.parameters, "respondWith", "text", "redirect")
            yield from unsupported_options(node.parameters.get("options", {}), ("formTitle",))
        else:
            yield from form_problems(node, workflow, "formTitle", "formDescription")

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await context.resolve_once(context.node.parameters)
        if not _is_ending(context.node):
            return await await_form(context, parameters, limit_of(parameters, context.now(), context.timezone))
        ending = _ending(parameters)
        context.note = {"ending": ending}  # for a person who comes back to the page
        context.respond(ending_page(ending))
        return [passed_on(context.items)]


def _is_ending(node: Node) -> bool:
    return choice(node.parameters, "operation", "page", "completion") == "completion"


def _ending(parameters: dict[str, Json]) -> Ending:
    if parameters.get("respondWith") == "redirect":
        return {**THANKS, "redirect": redirect_to(parameters.get("redirectUrl"))}
    title = as_text(parameters.get("completionTitle")) or THANKS["title"]
    return {"title": title, "text": as_text(parameters.get("completionMessage")), "redirect": ""}
