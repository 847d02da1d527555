"""Holds a node's parameters against their declaration."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.parameters import (
    DependsOnItem,
    Flag,
    Options,
    Parameter,
    Parameters,
    Rows,
    Script,
    is_expression,
)
from engine.model.parameters.groups import Nested
from engine.model.problems import Problem
from engine.model.spelling import suggestion
from engine.model.values import Json
from engine.run.check.keys import NODE_SETTINGS

# Other templates use double braces too, but hardly with one of our variables in them.
_LIKE_AN_EXPRESSION = re.compile(r"\{\{[^{}$]*\$[a-zA-Z(]")


class _Level(NamedTuple):
    """The parameters of a node, or those of a group or a row in them."""

    used: Parameters  # what the node reads of all that is `written`
    written: dict[str, Json]
    holder: str | None = None  # the kind of the parameter that holds them


class WrittenText(NamedTuple):
    path: str
    text: str
    parameter: Parameter[Any]  # the one that it is, or is in


def parameter_problems(used: Parameters, written: dict[str, Json]) -> Iterator[Problem]:
    for level in _levels(_Level(used, written)):
        for name in level.written:
            if not (name in level.used.DECLARED or name in level.used.IGNORED or level.used.TAKES_ANY):
                yield from _undeclared(name, level)
        for parameter in level.used.DECLARED.values():
            yield from (_value_problems if level.used.uses(parameter) else _unused)(parameter, level)
    for path, text, parameter in texts_in_use(used, written):
        is_plain = not (text.startswith("=") or parameter.verbatim or isinstance(parameter, Script))
        if is_plain and _LIKE_AN_EXPRESSION.search(text):
            yield Problem("warning", f'"{path}" is taken as it is written; to make it an expression, begin it with "="')


def texts_in_use(used: Parameters, written: dict[str, Json]) -> Iterator[WrittenText]:
    for level in _levels(_Level(used, written)):
        for parameter in filter(level.used.uses, level.used.DECLARED.values()):
            value = level.written.get(parameter.name)
            if isinstance(value, str) or not isinstance(parameter, Nested):
                for path, text in _texts(level.used.path_of(parameter.name), value):
                    yield WrittenText(path, text, parameter)


def _levels(level: _Level) -> Iterator[_Level]:
    yield level
    for parameter in level.used.DECLARED.values():
        if isinstance(parameter, Nested) and level.used.uses(parameter):
            for members, written in _members(parameter, level):
                yield from _levels(_Level(members, written if isinstance(written, dict) else {}, parameter.KIND))


def _members(parameter: Nested[Any, Any], level: _Level) -> list[tuple[Parameters, Json]]:
    written = level.written.get(parameter.name)
    try:
        value = parameter.__get__(level.used)
    except NodeError:
        return []
    if not value:
        return []
    if isinstance(parameter, Rows):
        return list(zip(value, parameter.listed(written) or (), strict=False))
    return [(value, written)]


def _texts(path: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _texts(f"{path}.{key}", each)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _texts(f"{path}[{index}]", each)


def _undeclared(name: str, level: _Level) -> Iterator[Problem]:
    path, value = level.used.path_of(name), level.written[name]
    if value in (None, "", {}, []):
        return
    meant = suggestion(name, (each for each in level.used.DECLARED if each not in level.written))
    if level.holder != Options.KIND:
        if not level.holder and name in NODE_SETTINGS:
            meant = '; it belongs beside "parameters"'
        yield Problem("warning", f'"{path}" is no parameter of this node, and is ignored{meant}')
    elif value:
        yield Problem("unsupported", f'the option "{path}" is not supported{meant}')
    elif meant:
        yield Problem("warning", f'"{path}" is no option of this node, and is ignored{meant}')


def _unused(parameter: Parameter[Any], level: _Level) -> Iterator[Problem]:
    value = level.written.get(parameter.name)
    if value != parameter.default and not _is_empty(value) and (unmet := level.used.unmet(parameter)).alternatives:
        yield Problem("warning", f'"{level.used.path_of(parameter.name)}" is ignored unless {unmet}')


def _is_empty(value: Json) -> bool:
    """Also a group or a row with nothing filled in."""
    if isinstance(value, dict | list):
        return all(map(_is_empty, value.values() if isinstance(value, dict) else value))
    return value in (None, "", "=")


def _value_problems(parameter: Parameter[Any], level: _Level) -> Iterator[Problem]:
    written = level.written.get(parameter.name)
    try:
        value = parameter.__get__(level.used)
    except DependsOnItem as error:
        if parameter.fixed:
            yield Problem("unsupported" if parameter.strict else "warning", str(error))
        return
    except NodeError as error:
        # It fails only a run that reaches it, which some never do.
        yield error.as_problem() if parameter.strict else Problem("warning", str(error))
        return
    path = level.used.path_of(parameter.name)
    if isinstance(parameter, Flag) and value and _is_text_other_than_true(written):
        yield Problem("warning", f'"{path}" is the text {shown(written)}, which counts as true; write false unquoted')
    if isinstance(parameter, Rows) and parameter.under and isinstance(written, dict):
        for key in (key for key, rows in written.items() if rows and key != parameter.under):
            yield Problem("warning", f'"{path}.{key}" is ignored; the rows belong in "{path}.{parameter.under}"')


def _is_text_other_than_true(value: Json) -> bool:
    return isinstance(value, str) and not is_expression(value) and value.removeprefix("=").strip().lower() != "true"
