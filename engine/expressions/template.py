"""Finds the expressions in a parameter, and puts their values in their places."""

import functools
import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from engine.model.values import Json

# Text and code by turns, with text at both ends.
Parts: TypeAlias = tuple[str, ...]
Filler: TypeAlias = Callable[[Sequence[Json]], Json]

# An odd number of backslashes escapes the braces.
_OPENING = re.compile(r"(?<!\\)(?:\\\\)*\{\{")
_CLOSING = re.compile(r"(?<!\\)(?:\\\\)*\}\}")


class Template(NamedTuple):
    strings: list[Parts]  # those that hold expressions
    fill: Filler  # builds the template's value from one value for each of them


def parse_template(template: Json | Template) -> Template:
    if isinstance(template, Template):
        return template
    strings: list[Parts] = []
    return Template(strings, _filler(template, strings) or (lambda _: template))


@functools.lru_cache(maxsize=4096)
def split(text: str) -> Parts:
    """The first `}}` ends an expression, even in a string literal, and so does the end of the text."""
    parts: list[str] = []
    position = 0
    while (opening := _OPENING.search(text, position)) and opening.end() < len(text):
        closing = _CLOSING.search(text, opening.end())
        code_end, after = (closing.end() - 2, closing.end()) if closing else (len(text), len(text))
        parts.append(text[position : opening.end() - 2].replace("\\\\", "\\"))  # n8n leaves the last text as it is
        parts.append(text[opening.end() : code_end].replace("\\}}", "}}"))
        position = after
    return (*parts, text[position : opening.end() - 2 if opening else None])


def is_whole(parts: Parts) -> bool:
    """Exactly one expression, which keeps its value's type. Anything else is text."""
    return len(parts) == 3 and not parts[0] and not parts[2]


def _filler(template: Json, strings: list[Parts]) -> Filler | None:
    """None for a template that is its own value."""
    if isinstance(template, str):
        if not template.startswith("="):
            return None
        parts = split(template[1:])
        if len(parts) == 1:
            return lambda _: parts[0]
        strings.append(parts)
        return itemgetter(len(strings) - 1)
    if not isinstance(template, dict | list):
        return None
    children = template.items() if isinstance(template, dict) else enumerate(template)
    fillers = [(key, fill) for key, child in children if (fill := _filler(child, strings))]

    def fill_children(values: Sequence[Json]) -> Json:
        filled = template.copy()
        for key, fill in fillers:
            filled[key] = fill(values)
        return filled

    return fill_children if fillers else None
