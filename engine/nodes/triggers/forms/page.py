from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.wait_limits import WaitLimit
from engine.inbound.forms.dialogue import FORM_NODE
from engine.inbound.forms.model import THANKS, Ending, redirect_to
from engine.inbound.forms.pages import ending_page
from engine.inbound.forms.parameters import FormOptions, FormParameters, Heading
from engine.model.errors import NodeError
from engine.model.parameters import Choice, Options, Parameters, Text
from engine.model.values import Outputs, passed_on
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.forms.shared import await_form, check_form
from engine.nodes.triggers.forms.trigger import FormTrigger


class _Operation(Parameters):
    operation = Choice("Whether it shows a further page or ends the form.", "page", "completion", fixed=True)


class PageOptions(FormOptions, Heading):
    pass


class PageParameters(WaitLimit, FormParameters, _Operation):
    define_form = FormParameters.define_form.only(_Operation.operation.is_("page"))
    form_title = Text("Takes the place of `options.formTitle`, though not in n8n.", when=define_form.when)
    form_description = Text("Takes the place of `options.formDescription`, though not in n8n.", when=define_form.when)
    options = Options(PageOptions, fixed=True)
    limit_wait_time = WaitLimit.limit_wait_time.only(_Operation.operation.is_("page"))
    respond_with = Choice(
        "Whether the sender is shown a text or led to another page.",
        *("text", "redirect"),
        unsupported=["showText", "returnBinary"],
        when=_Operation.operation.is_("completion"),
        fixed=True,
    )
    completion_title = Text("The title of the last page.", when=respond_with.is_("text"))
    completion_message = Text("The text of the last page.", when=respond_with.is_("text"))
    redirect_url = Text("The page's address.", when=respond_with.is_("redirect"))


class FormPage(NodeType[PageParameters]):
    """Shows the next page of a Form Trigger's form and waits for its answers, or ends the form."""

    TYPE = FORM_NODE
    TITLE = "Form"
    VERSIONS = versions(PageParameters, 1, 2.3, 2.4, 2.5)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        triggers = (each.name for each in workflow.nodes.values() if each.type == FormTrigger.TYPE)
        if not any(node.name in workflow.downstream(name) for name in triggers):
            yield NodeError("a Form node must come after a Form Trigger")
        if (parameters := self.parameters(node)).operation == "page":
            check_form(node, parameters)

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await self.resolve_once(context)
        if parameters.operation == "page":
            until = parameters.deadline(context.now(), context.timezone)
            return await await_form(context, parameters, Heading(parameters.options.json | parameters.json), until)
        ending = _ending(parameters)
        context.note = {"ending": ending}  # for a person who comes back to the page
        context.respond(ending_page(ending))
        return [passed_on(context.items)]


def _ending(parameters: PageParameters) -> Ending:
    if parameters.respond_with == "redirect":
        return {**THANKS, "redirect": redirect_to(parameters.redirect_url)}
    return {**THANKS, "title": parameters.completion_title or THANKS["title"], "text": parameters.completion_message}
