"""Parameters that hold JSON, or its text."""

from engine.model.errors import NodeError
from engine.model.values import Json, parse_json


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
