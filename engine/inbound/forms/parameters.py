"""The parameters that describe a form, in each of the nodes that show one."""

from typing import ClassVar

from engine.model.parameters import Anything, Choice, Flag, Integer, Options, Parameters, Rows, Text
from engine.model.values import Json

_LISTS = ("dropdown", "radio", "checkbox")


class _Offer(Parameters):
    option = Text("The option's text, which is also its value.")


class _Offers(Rows[_Offer]):
    """Fields that are defined as JSON also have a bare list here, and bare texts in it."""

    def in_use(self, value: Json) -> Json:
        return value

    def listed(self, value: Json) -> Json:
        rows = value if isinstance(value, list) else super().listed(value)
        return [row if isinstance(row, dict) else {"option": row} for row in rows] if isinstance(rows, list) else rows


class FieldParameters(Parameters):
    IGNORED = ("elementName", "html")

    field_type = Choice(
        "The kind of input.",
        *("text", "textarea", "email", "password", "number", "date", *_LISTS, "file", "hiddenField"),
        unsupported=["html"],
    )
    field_label = Text("The label on the page. It is the answer's key in the item, unless `fieldName` is.")
    field_name = Text("The answer's key in the item: from version 2.4 on, and for a hidden field in every version.")
    required_field = Flag("The form cannot be sent without an answer.")
    placeholder = Text("A hint that the input shows while it is empty.")
    default_value = Text("What the input holds at first.")
    field_value = Text("A value that the sender cannot change.", when=field_type.is_("hiddenField"))
    field_options = _Offers("The options to choose from.", _Offer, under="values", when=field_type.is_(*_LISTS))
    multiselect = Flag("Shows the options as checkboxes.", when=field_type.is_("dropdown"))
    limit_selection = Choice(
        "How many boxes may be ticked.",
        *("unlimited", "exact", "range"),
        when=field_type.is_("checkbox") | multiselect.is_(True),
    )
    number_of_selections = Integer("How many boxes to tick.", 1, when=limit_selection.is_("exact"))
    min_selections = Integer("The fewest boxes to tick.", 0, when=limit_selection.is_("range"))
    max_selections = Integer("The most boxes to tick.", 1, when=limit_selection.is_("range"))
    multiple_files = Flag("Takes more than one file.", True, when=field_type.is_("file"))
    accept_file_types = Text(
        "The extensions or media types to take, such as `.pdf, image/*`.", when=field_type.is_("file")
    )
    format_date = Text("The date's format in the item, such as `dd.mm.yyyy`.", when=field_type.is_("date"))


class EndingParameters(Parameters):
    respond_with = Choice("Whether the sender is shown a text or led to another page.", "text", "redirect")
    form_submitted_text = Text("The text.", when=respond_with.is_("text"))
    redirect_url = Text("The page's address.", when=respond_with.is_("redirect"))


class FormOptions(Parameters):
    IGNORED: ClassVar[tuple[str, ...]] = ("appendAttribution",)  # no page carries an attribution

    button_label = Text("The text on the button.", "Submit")
    respond_with_options = Rows("What follows a submission. Only the first counts.", EndingParameters, under="values")
    form_submitted_text = Text("The text that follows a submission, if there is no `respondWithOptions`.")
    use_workflow_timezone = Flag(
        "Gives `submittedAt` in the workflow's time zone instead of UTC. It is on by default after version 2."
    ).optional()


class Heading(Parameters):
    form_title = Text("The page's title.")
    form_description = Text("A text under the title.")


class FormParameters(Parameters):
    define_form = Choice("Whether the fields are in `formFields` or in `jsonOutput`.", "fields", "json")
    form_fields = Rows("The form's fields.", FieldParameters, under="values", when=define_form.is_("fields"))
    json_output = Anything(
        "A list of fields like those of `formFields`, or its JSON.", [], when=define_form.is_("json")
    )
    options = Options(FormOptions, fixed=True)


class ResponseMode(Parameters):
    response_mode = Choice(
        "When the sender is answered: once the submission is stored, when the last node has run, or by a Respond to "
        "Webhook node. If a Form node follows, its page is the answer.",
        *("onReceived", "lastNode", "responseNode"),
        fixed=True,
    )
