"""Resolved parameters, read as the types that a request needs."""

import math
from collections.abc import Iterator

from engine.expressions import UNDEFINED
from engine.http.encoding import text_of
from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Json, parse_json


def defined(template: Json, resolved: Json) -> Json:
    """Leaves out the parameters whose expression gave `undefined`."""
    if resolved is template:
        return resolved
    if isinstance(template, dict):
        return {name: defined(template[name], value) for name, value in resolved.items() if value is not UNDEFINED}
    return list(map(defined, template, resolved)) if isinstance(template, list) else resolved


def named_values(pairs: list[dict[str, Json]]) -> Iterator[tuple[str, Json]]:
    """Leaves out the editor's blank rows, and those whose expression gave `undefined`."""
    return ((name, pair["value"]) for pair in pairs if (name := text_of(pair.get("name"))) and "value" in pair)


def json_value(value: Json, what: str) -> Json:
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError as error:
        raise NodeError(f"{what} is not valid JSON: {error}") from None


def json_object(value: Json, what: str) -> dict[str, Json]:
    parsed = json_value(value, what)
    if not isinstance(parsed, dict):
        raise NodeError(f"{what} must be a JSON object")
    return parsed


def number(values: dict[str, Json], name: str, default: float) -> float:
    value = values.get(name)
    try:
        parsed = default if value in (None, "") else float(value)
    except (TypeError, ValueError, OverflowError):
        parsed = math.nan
    if not math.isfinite(parsed):
        raise NodeError(f'"{name}" must be a number, not {shown(value)}')
    return parsed
