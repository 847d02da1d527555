"""A form, read from a node's resolved parameters. It is plain JSON, so that a wait can record it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypedDict
from urllib.parse import quote

from engine.context.parameters import choice, field_names, rows, whole_number
from engine.model.conversion import as_text, shown
from engine.model.errors import NodeError
from engine.model.values import Json, parse_json

MAX_FIELDS = 1000

_KINDS = (
    *("text", "textarea", "email", "password", "number", "date"),
    *("dropdown", "radio", "checkbox", "file", "hiddenField"),
)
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


THANKS: Ending = {"title": "Form submitted", "text": "Your response has been recorded.", "redirect": ""}


def form_of(parameters: Mapping[str, Json], version: float, timezone: str) -> Form:
    """A Form node keeps its title among its options, and the others keep it outside."""
    options = parameters.get("options", {})
    texts = {**options, **parameters}
    return {
        "title": as_text(texts.get("formTitle")).strip() or "Form",
        "description": as_text(texts.get("formDescription")).strip(),
        "button": as_text(options.get("buttonLabel")).strip() or "Submit",
        "fields": [_field(each, version) for each in _definitions(parameters)],
        "ending": _ending(next(iter(rows(options, "respondWithOptions", "values")), options)),
        "timezone": timezone if options.get("useWorkflowTimezone", version > 2) else "UTC",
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


def written_keys(parameters: Mapping[str, Json], version: float, form: Form) -> list[str]:
    """The keys as the author wrote them, since an expression may give another text each time."""
    listed = parameters.get("formFields")
    definitions = listed.get("values") if isinstance(listed, dict) else None
    if not isinstance(definitions, list) or parameters.get("defineForm", "fields") != "fields":
        return [field["key"] for field in form["fields"]]
    return [
        _key(each, field["kind"], version) if isinstance(each, dict) else field["key"]
        for each, field in zip(definitions, form["fields"], strict=True)
    ]


def kind_of(definition: Mapping[str, Json]) -> str:
    return choice(definition, "fieldType", *_KINDS)


def redirect_to(address: Json) -> str:
    """People leave out the scheme."""
    url = as_text(address).strip()
    url = url if _SCHEME.match(url) else f"https://{url}"
    if not re.match(r"https?://[^/]", url, re.IGNORECASE):
        raise NodeError(f"a form can redirect only to an http or https address, not {shown(address)}")
    return quote(url, safe="%/:=&?~#+!$,;'@()*[]", errors="replace")


def _ending(values: Mapping[str, Json]) -> Ending:
    if choice(values, "respondWith", "text", "redirect") == "redirect":
        return {**THANKS, "redirect": redirect_to(values.get("redirectUrl"))}
    return {**THANKS, "text": as_text(values.get("formSubmittedText")) or THANKS["text"]}


def _definitions(parameters: Mapping[str, Json]) -> list[dict[str, Json]]:
    listed: Json = rows(parameters, "formFields", "values")
    if choice(parameters, "defineForm", "fields", "json") == "json":
        listed = parameters.get("jsonOutput", [])
        try:
            listed = parse_json(listed) if isinstance(listed, str) else listed
        except ValueError as error:
            raise NodeError(f"the form's fields are not valid JSON: {error}") from None
    if not (isinstance(listed, list) and len(listed) <= MAX_FIELDS and all(isinstance(each, dict) for each in listed)):
        raise NodeError(f"the form's fields must be a list of at most {MAX_FIELDS:,} objects")
    return listed


def _field(definition: dict[str, Json], version: float) -> Field:
    kind, label, name = kind_of(definition), as_text(definition.get("fieldLabel")), as_text(definition.get("fieldName"))
    if kind == "dropdown" and definition.get("multiselect"):
        kind = "checkbox"
    if not (key := _key(definition, kind, version)):
        raise NodeError("each field of a form needs a label")
    least, most = _limits(definition) if kind == "checkbox" else (0, None)
    return {
        "key": key,
        "label": label or name,
        "kind": kind,
        "required": bool(definition.get("requiredField")) and kind != "hiddenField",
        "placeholder": as_text(definition.get("placeholder")),
        "default": as_text(definition.get("fieldValue" if kind == "hiddenField" else "defaultValue")),
        "options": _options(definition.get("fieldOptions")),
        "least": least,
        "most": 1 if kind == "file" and not definition.get("multipleFiles", True) else most,
        "file_types": [_file_type(each) for each in field_names(as_text(definition.get("acceptFileTypes")).lower())],
        "date_format": as_text(definition.get("formatDate")),
    }


def _key(definition: dict[str, Json], kind: str, version: float) -> str:
    label, name = as_text(definition.get("fieldLabel")), as_text(definition.get("fieldName"))
    return name or label if kind == "hiddenField" or version >= 2.4 else label or name


def _file_type(typed: str) -> str:
    """A media type, or an extension with its dot."""
    return typed if "/" in typed else "." + typed.removeprefix("*").removeprefix(".")


def _options(given: Json) -> list[str]:
    listed = (given.get("values") if isinstance(given, dict) else given) or []
    if not isinstance(listed, list):
        raise NodeError(f"a field's options must be a list, not {shown(listed)}")
    texts = (as_text(each.get("option") if isinstance(each, dict) else each) for each in listed)
    return list(dict.fromkeys(filter(None, texts)))


def _limits(definition: dict[str, Json]) -> tuple[int, int | None]:
    def count(name: str, default: int) -> int:
        return whole_number(definition.get(name, default), f'"{name}"', 0)

    match choice(definition, "limitSelection", "unlimited", "exact", "range"):
        case "exact":
            return count("numberOfSelections", 1), count("numberOfSelections", 1)
        case "range":
            return count("minSelections", 0), count("maxSelections", 1)
    return 0, None
