"""The fields of a credential's form, made from its type's JSON Schema. Pure. No message here quotes a value."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from app.platform.errors import BadInput
from engine.model.values import Json, parse_json

_SECRET = re.compile(r"(password|passphrase|secret|token|key|^value|^json)$", re.IGNORECASE)


class Field(NamedTuple):
    name: str
    about: str
    is_required: bool
    default: Json
    choices: list[Json]
    is_json: bool  # and not text

    @property
    def is_secret(self) -> bool:
        return bool(_SECRET.search(self.name))


def fields_of(schema: Json) -> list[Field]:
    """The required ones come first, and the limits on where a credential may be sent last."""
    fields = [_field(name, each, name in schema.get("required", ())) for name, each in schema["properties"].items()]
    return sorted(fields, key=lambda field: (not field.is_required, field.name.startswith("allowed")))


def data_of(fields: Sequence[Field], typed: Callable[[str], str]) -> dict[str, Json]:
    """Without the fields that were left empty."""
    return {field.name: _value(field, text) for field in fields if (text := typed(f"data.{field.name}"))}


def _field(name: str, schema: Json, is_required: bool) -> Field:
    forms = schema.get("anyOf", [schema])
    declared = (each.get("type", "string") for each in forms)
    types = {kind for each in declared for kind in (each if isinstance(each, list) else [each])}
    choices = [True, False] if "boolean" in types else [each for form in forms for each in form.get("enum", ())]
    about = schema.get("description") or schema.get("title", "")
    return Field(name, about, is_required, schema.get("default"), choices, "string" not in types)


def _value(field: Field, text: str) -> Json:
    if field.choices:
        return next((choice for choice in field.choices if str(choice) == text), text)
    try:
        return parse_json(text) if field.is_json else text
    except ValueError:
        raise BadInput(f"data.{field.name}: must be a number or JSON") from None
