"""What can be told about JavaScript without running it. The other half is engine/sandbox/js/inspect.js."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from engine.expressions.template import parse_template
from engine.model.values import Json


class Code(NamedTuple):
    kind: Literal["expression", "script"]
    text: str


class Inspection(NamedTuple):
    error: str | None = None  # why it does not parse
    nodes: Sequence[str] = ()  # that it names, as in `$('Orders')`
    environment: Sequence[str] = ()  # the names that it reads from `$env`


def expressions_in(template: Json) -> list[Code]:
    return [Code("expression", text) for parts in parse_template(template).strings for text in parts[1::2]]
