"""Turning a value into the type that a node's author chose for it."""

from collections.abc import Callable, Mapping

import pyjson5

from engine.model.comparisons import is_absent, is_nan
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED, round_trip, to_number, to_string
from engine.model.values import MAX_NESTING, Json, dump_json, parse_json

_TYPE_NAMES = {int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


def type_of(value: Json) -> str:
    return "string" if isinstance(value, str) else _TYPE_NAMES.get(type(value), "null")


def convert(value: Json, kind: str, what: str) -> Json:
    """Null and undefined become null. `what` names the value if it does not convert."""
    if kind == "string" and isinstance(value, str):
        return value
    if is_absent(value):
        return None
    try:
        converted = value if type_of(value) == kind else _CONVERTERS[kind](value)
    except ValueError:
        converted = None
    if type_of(converted) != kind or is_nan(converted):
        raise wrong_type(value, kind, what)
    return as_json(converted)


def wrong_type(value: Json, kind: str, what: str) -> NodeError:
    return NodeError(f"{what} must be {'an' if kind[0] in 'ao' else 'a'} {kind}, not {shown(value)}")


def shown(value: Json) -> str:
    """A value as an error message quotes it."""
    text = dump_json(value) if isinstance(value, (str, list, dict)) else to_string(value)
    return text if len(text) <= 100 else f"{text[:100]}…"


def as_text(value: Json) -> str:
    """Objects and arrays become JSON, and null becomes nothing."""
    return "" if is_absent(value) else dump_json(value) if isinstance(value, (dict, list)) else to_string(value)


def as_json(value: Json) -> Json:
    """A scalar as JavaScript would write it into JSON: 2.0 is 2, and undefined, NaN and Infinity are null."""
    return round_trip(value) if isinstance(value, float) else None if value is UNDEFINED else value


def parse_literal(text: Json) -> Json:
    """Reads JSON, or the same written as in JavaScript: bare keys, single quotes, trailing commas."""
    if not isinstance(text, str):
        return text
    try:
        return parse_json(text)
    except ValueError:
        try:
            return parse_json(dump_json(pyjson5.decode(text, MAX_NESTING)))
        except pyjson5.Json5Exception as error:
            raise ValueError(error.message) from None


def _boolean(value: Json) -> bool | None:
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    return None if isinstance(value, str) and not value.strip() else {0.0: False, 1.0: True}.get(to_number(value))


_CONVERTERS: Mapping[str, Callable[[Json], Json]] = {
    "string": as_text,
    "number": to_number,
    "boolean": _boolean,
    "array": parse_literal,
    "object": parse_literal,
}
TYPES = tuple(_CONVERTERS)
