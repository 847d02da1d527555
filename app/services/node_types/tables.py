"""A node type's parameters in words, one row for each, for the command and for the reference."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from app.services.node_types.descriptions import DeclarationDescription, ParameterDescription
from engine.model.values import Json

_KINDS = {
    "script": "JavaScript",
    "locator": "text",
    "names": "names, with commas",
    "integer": "whole number",
    "group": "object",
    "options": "object",
    "rows": "list",
    "any": "any JSON",
}
_NODE_KINDS = {
    "regular": [],
    "trigger": ["It is a trigger."],
    "sub-node": ["It is a sub-node, which serves the node that it is connected to."],
}


class Row(NamedTuple):
    """Names and values stand between backticks."""

    parameter: str
    value: str
    default: str
    meaning: str


def rows_of(parameters: Sequence[ParameterDescription], prefix: str = "") -> Iterator[Row]:
    for parameter in parameters:
        if parameter["description"] or parameter["when"]:  # a plain `options` speaks through its members
            yield _row_of(parameter, prefix)
        yield from rows_of(parameter["parameters"], f"{_path_of(parameter, prefix)}.")


def _path_of(parameter: ParameterDescription, prefix: str) -> str:
    rows = (f".{parameter['under']}[]" if parameter["under"] else "[]") if parameter["kind"] == "rows" else ""
    return f"{prefix}{parameter['name']}{rows}"


def _row_of(parameter: ParameterDescription, prefix: str) -> Row:
    conditions = (
        " and ".join(f"`{name}` is {_either(values)}" for name, values in each.items()) for each in parameter["when"]
    )
    when = f"Only if {', or '.join(conditions)}." if parameter["when"] else ""
    has_default = parameter["default"] not in (None, "", {}, [])
    return Row(
        f"`{_path_of(parameter, prefix)}`",
        _value(parameter) + ("" if parameter["takesExpression"] or parameter["parameters"] else "; fixed"),
        _quoted(parameter["default"]) if has_default else "required" if parameter["required"] else "",
        f"{parameter['description']} {when}".strip(),
    )


def versions_in_words(versions: Sequence[float]) -> str:
    return ", ".join(f"{version:g}" for version in versions)


def ends_in_words(declaration: DeclarationDescription) -> list[str]:
    """Sentences on its kind, inputs, outputs and credentials, where they are not the usual ones."""
    named = {
        "Inputs": declaration["inputs"],
        "Outputs": declaration["outputs"],
        "Credentials": declaration["credentials"],
    }
    sentences = _NODE_KINDS[declaration["kind"]]
    usual: tuple[list[str], ...] = ([], ["input"], ["output"])
    return sentences + [f"{what}: {', '.join(names)}." for what, names in named.items() if names not in usual]


def _value(parameter: ParameterDescription) -> str:
    if parameter["choices"]:
        return ("a list of " if parameter["kind"] == "choices" else "") + ", ".join(map(_quoted, parameter["choices"]))
    kind = _KINDS.get(parameter["kind"], parameter["kind"])
    if parameter["maximum"] is not None:
        return f"{kind}, {parameter['minimum']:,} to {parameter['maximum']:,}"
    return f"{kind}, from {parameter['minimum']:,}" if parameter["minimum"] else kind


def _either(values: Iterable[Json]) -> str:
    *most, last = map(_quoted, values)
    return f"{', '.join(most)} or {last}" if most else last


def _quoted(value: Json) -> str:
    is_plain = isinstance(value, str) and value and value.isprintable()
    return f"`{value if is_plain else json.dumps(value, ensure_ascii=False)}`"
