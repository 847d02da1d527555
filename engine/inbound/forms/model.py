"""A form, read from a node's resolved parameters. It is plain JSON, so that a wait can record it."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NotRequired, TypedDict
from urllib.parse import quote

from engine.inbound.forms.parameters import FieldParameters, FormOptions, FormParameters, Heading
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.parameters import DependsOnItem
from engine.model.values import parse_json

MAX_FIELDS = 1000
FORM_METHOD = "FORM"  # recorded in place of an HTTP method, so that no call to the resume URL ends the wait
DECISION = "approved"  # in the query of an approval's link, and in its answer

_ADDED_KEYS = ("submittedAt", "formMode", "formQueryParameters")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?![0-9])", re.IGNORECASE)


class Field(TypedDict):
    key: str  # in the item
    label: str
    kind: str
    required: bool
    placeholder: str
    default: str
    options: list[str]
    least: int  # of the boxes to tick
    most: int | None  # of the boxes to tick, or of the files to choose
    file_types: list[str]
    date_format: str


class Ending(TypedDict):
    """What follows a submission: a text, unless there is a `redirect`."""

    title: str
    text: str
    redirect: str


class Form(TypedDict):
    title: str
    description: str
    button: str
    fields: list[Field]
    ending: Ending
    timezone: str  # of `submittedAt`
    # Only a form that a message links to has these: the button's text for each value of DECISION, if it asks for one.
    decisions: NotRequired[dict[str, str]]


THANKS: Ending = {"title": "Form submitted", "text": "Your response has been recorded.", "redirect": ""}


def form_of(parameters: FormParameters, heading: Heading, version: float, timezone: str) -> Form:
    options = parameters.options
    is_local = version > 2 if options.use_workflow_timezone is None else options.use_workflow_timezone
    return {
        "title": heading.form_title.strip() or "Form",
        "description": heading.form_description.strip(),
        "button": options.button_label.strip() or "Submit",
        "fields": [_field(each, version) for each in _definitions(parameters)],
        "ending": _ending(options),
        "timezone": timezone if is_local else "UTC",
    }


def item_keys(fields: Sequence[Field]) -> list[str]:
    """Of the fields that share a key the last one has it, as in n8n. The others, which n8n loses, are numbered."""
    keys = [field["key"] for field in fields]
    owners = {key: position for position, key in enumerate(keys)} | dict.fromkeys(_ADDED_KEYS, -1)
    numbers = Counter[str]()
    for position, key in enumerate(keys):
        while owners.setdefault(keys[position], position) != position:
            numbers[key] += 1
            keys[position] = f"{key}_{numbers[key]}"
    return keys


def written_keys(written: FormParameters, version: float, form: Form) -> list[str]:
    """The keys as the author wrote them, since an expression may give another text each time."""
    with suppress(DependsOnItem):
        if written.define_form == "fields":
            pairs = zip(written.form_fields, form["fields"], strict=True)
            return [_key(FieldParameters(each.json), field["kind"], version) for each, field in pairs]
    return [field["key"] for field in form["fields"]]


def redirect_to(address: str) -> str:
    """People leave out the scheme."""
    url = address.strip()
    url = url if _SCHEME.match(url) else f"https://{url}"
    if not re.match(r"https?://[^/]", url, re.IGNORECASE):
        raise NodeError(f"a form can redirect only to an http or https address, not {shown(address)}")
    return quote(url, safe="%/:=&?~#+!$,;'@()*[]", errors="replace")


def _ending(options: FormOptions) -> Ending:
    chosen = next(iter(options.respond_with_options), None)
    if chosen and chosen.respond_with == "redirect":
        return {**THANKS, "redirect": redirect_to(chosen.redirect_url)}
    return {**THANKS, "text": (chosen or options).form_submitted_text or THANKS["text"]}


def _definitions(parameters: FormParameters) -> list[FieldParameters]:
    if parameters.define_form == "fields":
        listed = parameters.form_fields
    else:
        given = parameters.json_output
        try:
            given = parse_json(given) if isinstance(given, str) else given
        except ValueError as error:
            raise NodeError(f"the form's fields are not valid JSON: {error}") from None
        if not (isinstance(given, list) and all(isinstance(each, dict) for each in given)):
            raise NodeError(f"the form's fields must be a list of objects, not {shown(given)}")
        listed = [FieldParameters(each) for each in given]
    if len(listed) > MAX_FIELDS:
        raise NodeError(f"the form's fields must be a list of at most {MAX_FIELDS:,} objects")
    return listed


def _field(definition: FieldParameters, version: float) -> Field:
    kind = "checkbox" if definition.field_type == "dropdown" and definition.multiselect else definition.field_type
    if not (key := _key(definition, kind, version)):
        raise NodeError("each field of a form needs a label")
    least, most = _limits(definition) if kind == "checkbox" else (0, None)
    file_types = filter(None, map(str.strip, definition.accept_file_types.lower().split(",")))
    return {
        "key": key,
        "label": definition.field_label or definition.field_name,
        "kind": kind,
        "required": definition.required_field and kind != "hiddenField",
        "placeholder": definition.placeholder,
        "default": definition.field_value if kind == "hiddenField" else definition.default_value,
        "options": list(dict.fromkeys(each.option for each in definition.field_options if each.option)),
        "least": least,
        "most": 1 if kind == "file" and not definition.multiple_files else most,
        "file_types": list(map(_file_type, file_types)),
        "date_format": definition.format_date,
    }


def _key(definition: FieldParameters, kind: str, version: float) -> str:
    label, name = definition.field_label, definition.field_name
    return name or label if kind == "hiddenField" or version >= 2.4 else label or name


def _file_type(typed: str) -> str:
    """A media type, or an extension with its dot."""
    return typed if "/" in typed else "." + typed.removeprefix("*").removeprefix(".")


def _limits(definition: FieldParameters) -> tuple[int, int | None]:
    match definition.limit_selection:
        case "exact":
            return definition.number_of_selections, definition.number_of_selections
        case "range":
            return definition.min_selections, definition.max_selections
    return 0, None
