"""Send and wait: a node sends a message, whose links lead to a form that no other link opens."""

from collections.abc import Awaitable, Callable
from typing import ClassVar, NamedTuple

from engine.context.node_context import NodeContext
from engine.context.wait_limits import WaitLimit
from engine.expressions.template import parse_template
from engine.inbound.forms.model import DECISION, FORM_METHOD, Form, form_of
from engine.inbound.forms.parameters import FormParameters, Heading
from engine.model.parameters import Choice, Options, Parameters, Rows, Text
from engine.model.values import Item, Json, Outputs, paired, passed_on

SEND_AND_WAIT = "sendAndWait"  # the operation

_FREE_TEXT = {"fieldLabel": "Response", "fieldType": "textarea", "requiredField": True}


class _Decisions(Parameters):
    IGNORED = ("buttonApprovalStyle", "buttonDisapprovalStyle")

    approval_type = Choice("Whether the reader can only approve, or also decline.", "single", "double")
    approve_label = Text("The text of the link that approves.", "Approve")
    disapprove_label = Text("The text of the link that declines.", "Decline", when=approval_type.is_("double"))


class _Limit(WaitLimit):
    limit_wait_time = WaitLimit.limit_wait_time.with_default(True)


class QuestionOptions(Parameters):
    IGNORED: ClassVar[tuple[str, ...]] = ("appendAttribution", "responseFormCustomCss")

    limit_wait_time = Rows("When it stops waiting for an answer. Only the first counts.", _Limit, under="values")
    message_button_label = Text("The text of the link to a form.", "Respond")
    response_form_title = Text("The title of the page for the answer, if it is not the subject.")
    response_form_description = Text("The text under that title, if it is not the message.")
    response_form_button_label = Text("The text on a form's button.", "Submit")


class QuestionParameters(Parameters):
    subject = Text("The subject.")
    message = Text("What the reader is asked.")
    response_type = Choice("The kind of answer.", "approval", "freeText", "customForm")
    approval_options = Rows(
        "The links of an approval. Only the first counts.", _Decisions, "values", when=response_type.is_("approval")
    )
    define_form = FormParameters.define_form.only(response_type.is_("customForm"))
    form_fields = FormParameters.form_fields
    json_output = FormParameters.json_output
    options = Options(QuestionOptions)

    @property
    def text_of_message(self) -> str:
        return self.message.replace("\\n", "\n").replace("<br>", "\n").strip()

    @property
    def decisions(self) -> dict[str, str]:
        if self.response_type != "approval":
            return {}
        given = next(iter(self.approval_options), _Decisions({}))
        declining = {"false": given.disapprove_label.strip() or "Decline"} if given.approval_type == "double" else {}
        return {"true": given.approve_label.strip() or "Approve", **declining}


class Link(NamedTuple):
    label: str
    url: str


def links_of(parameters: QuestionParameters, answer_url: str) -> list[Link]:
    links = [Link(label, f"{answer_url}&{DECISION}={value}") for value, label in parameters.decisions.items()]
    return links or [Link(parameters.options.message_button_label.strip() or "Respond", answer_url)]


def check_question(parameters: QuestionParameters) -> None:
    """Raises NodeError for a form that cannot be shown. Only a run can judge one that has expressions."""
    fields = _fields_of(parameters)
    if not parse_template(fields).strings:
        form_of(FormParameters(fields), Heading({}), 1, "UTC")


async def send_and_wait(
    context: NodeContext, parameters: QuestionParameters, send: Callable[[str], Awaitable[Outputs | None]]
) -> Outputs:
    """`send` is given the page's URL, and must go through the log. It gives outputs only if there is to be no wait."""
    form = _form(parameters, context.node.type_version)
    limit = next(iter(parameters.options.limit_wait_time), None)
    until = limit.deadline(context.now(), context.timezone) if limit else None
    if not context.attempt.awaited and (outputs := await send(context.answer_url)) is not None:
        return outputs
    item = await context.await_resume(FORM_METHOD, context.turn, until, form)
    return [[paired(_answer(item, parameters), 0)] if item else passed_on(context.items)]


def _fields_of(parameters: QuestionParameters) -> dict[str, Json]:
    if parameters.json.get("responseType") == "freeText":
        return {"formFields": {"values": [_FREE_TEXT]}}
    return {name: each for name, each in parameters.json.items() if name in ("defineForm", "formFields", "jsonOutput")}


def _form(parameters: QuestionParameters, version: float) -> Form:
    options = parameters.options
    title = options.response_form_title or parameters.subject or "Your answer is needed"
    heading = {"formTitle": title, "formDescription": options.response_form_description or parameters.text_of_message}
    fields = FormParameters({**_fields_of(parameters), "options": {"buttonLabel": options.response_form_button_label}})
    return {**form_of(fields, Heading(heading), version, "UTC"), "decisions": parameters.decisions}


def _answer(submitted: Item, parameters: QuestionParameters) -> Item:
    answers = {name: value for name, value in submitted["json"].items() if name not in ("submittedAt", "formMode")}
    if parameters.response_type == "freeText":
        answers = {"text": answers["Response"]}
    return {**submitted, "json": {"data": {**answers, "respondedAt": submitted["json"]["submittedAt"]}}}
