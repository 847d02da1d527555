"""Reads a credential's data by a package's description of its fields. Pure. No message here quotes a value."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from app.platform.errors import BadInput
from app.platform.fields import shown
from engine.model.parameters import is_expression
from engine.model.values import Json

Field: TypeAlias = Mapping[str, Json]

_NUMBER = re.compile(r"-?[0-9]{1,15}")
# Each with its JSON Schema types, and in words. A hidden field, or one of another type, may hold anything.
_VALUES: Mapping[str, tuple[tuple[type, ...], list[str], str]] = {
    "string": ((str,), ["string"], "text"),
    "number": ((int, float), ["number"], "a number"),
    "boolean": ((bool,), ["boolean"], "true or false"),
    "json": ((str, dict, list), ["string", "object", "array"], "JSON, or that as text"),
    "collection": ((dict,), ["object"], "an object"),
    "fixedCollection": ((dict,), ["object"], "an object"),
}


def with_defaults(fields: Sequence[Field], data: Mapping[str, Json]) -> dict[str, Json]:
    """Those that are expressions are left as they are."""
    return {name: _default(field) for name, field in _by_name(fields, data).items()} | dict(data)


def checked(type_name: str, fields: Sequence[Field], data: Mapping[str, Json]) -> dict[str, Json]:
    """What to store. n8n's API wants fields of other modes to be there and empty, so an empty field is no problem."""
    by_name, notices = _by_name(fields, data), {field["name"] for field in fields if field["type"] == "notice"}
    kept: dict[str, Json] = {}
    for name, value in data.items():
        if field := by_name.get(name):
            can_be_empty = field["type"] == "string" and field.get("default") and not field.get("required")
            if value is not None and (value != "" or can_be_empty):
                kept[name] = int(value) if field["type"] == "number" and _NUMBER.fullmatch(str(value)) else value
        elif value and name not in notices:
            known = ", ".join(name for name, each in by_name.items() if each["type"] != "hidden")
            raise BadInput(f"data.{shown(name)[1:-1]}: is not a field of {type_name} (its fields: {known})")
    values = with_defaults(fields, kept)
    for name, field in _by_name(fields, kept).items():
        if not _is_shown(field, values):
            continue
        if field.get("required") and values[name] in ("", None):
            raise BadInput(f"data.{name}: is required")
        if name in kept and not is_expression(kept[name]) and (expected := _expected(field, kept[name])):
            raise BadInput(f"data.{name}: must be {expected}")
    return kept


def json_schema(fields: Sequence[Field]) -> dict[str, Json]:
    """It leaves out the hidden fields, and those that their values rule out."""
    fixed = {field["name"]: _default(field) for field in fields if field["type"] == "hidden"}
    offered = [
        field for field in fields if field["type"] not in ("notice", "hidden") and _is_shown(field, fixed, partly=True)
    ]
    always = (field for field in offered if all(name in fixed for name, _ in _conditions(field, "show", "hide")))
    return {
        "type": "object",
        "properties": {field["name"]: _schema_of(field) for field in offered},
        "required": [each["name"] for each in always if each.get("required") and _default(each) == ""],
    }


def _schema_of(field: Field) -> dict[str, Json]:
    schema: dict[str, Json] = {"title": field.get("displayName", ""), "default": _default(field)}
    if field["type"] == "options":
        return schema | {"enum": _choices(field)}
    _, types, _ = _VALUES.get(field["type"], ((), [], ""))
    return schema | ({"type": types[0] if len(types) == 1 else types} if types else {})


def _by_name(fields: Sequence[Field], data: Mapping[str, Json]) -> dict[str, Field]:
    """Of several with one name, the last that is shown counts."""
    real = [field for field in fields if field["type"] != "notice"]
    values = {field["name"]: _default(field) for field in real} | dict(data)
    return {field["name"]: field for field in (*real, *(each for each in real if _is_shown(each, values)))}


def _default(field: Field) -> Json:
    """A leading = only marks text that may hold expressions."""
    default = field.get("default", "")
    return default.removeprefix("=") if isinstance(default, str) and not is_expression(default) else default


def _is_shown(field: Field, values: Mapping[str, Json], *, partly: bool = False) -> bool:
    """`partly` judges only by the fields that have a value."""
    show, hide = (
        [values.get(name) in listed for name, listed in _conditions(field, kind) if name in values or not partly]
        for kind in ("show", "hide")
    )
    return all(show) and not any(hide)


def _conditions(field: Field, *kinds: str) -> list[tuple[str, list[Json]]]:
    declared = field.get("displayOptions", {})
    return [(name.removeprefix("/"), listed) for kind in kinds for name, listed in declared.get(kind, {}).items()]


def _choices(field: Field) -> list[Json]:
    return [option["value"] for option in field.get("options", ())]


def _expected(field: Field, value: Json) -> str | None:
    if field["type"] == "options":
        fits = value in (*_choices(field), field.get("default"))
        return None if fits else f"one of {', '.join(map(str, _choices(field)))}"
    types, _, words = _VALUES.get(field["type"], ((type(value),), [], ""))
    return None if type(value) in types else words
