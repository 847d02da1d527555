"""Reads a node's parameters once, as far as they hold no expression, so that each item needs to read only the rest."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from engine.model.parameters.base import Parameter, Parameters
from engine.model.parameters.groups import Group, Rows
from engine.model.values import Json

VARYING = object()  # stands in the place of an expression

_Declared = TypeVar("_Declared", bound=Parameters)


def prepare(outline: _Declared) -> Callable[[Json], _Declared]:
    """Gives what makes an item's parameters from JSON that has values where `outline` has `VARYING`."""
    known = vars(outline)  # an attribute hides its declaration
    nested: list[tuple[str, str, Callable[[Json], Any]]] = []
    for attribute, parameter in outline.ATTRIBUTES.items():
        written = outline.json.get(parameter.name, parameter.default)
        with suppress(Exception):  # it fails again if a node ever reads it
            make = _prepare_members(parameter, written, outline)
            if not _varies(written):
                known[attribute] = make(written) if make else parameter.__get__(outline)
            elif make:
                nested.append((attribute, parameter.name, make))
    if not _varies(outline.json):
        return lambda _: outline
    declared, position = type(outline), outline.position

    def for_item(json: Json) -> _Declared:
        parameters = declared(json, True, position)
        parameters.__dict__ = values = known.copy()
        for attribute, name, make in nested:
            values[attribute] = make(json[name])
        return parameters

    return for_item


def _prepare_members(parameter: Parameter[Any], written: Json, outline: Parameters) -> Callable[[Json], Any] | None:
    """None if it has no members, or if an expression decides which."""
    if isinstance(parameter, Group) and isinstance(written, dict):
        return prepare(parameter.__get__(outline))
    if isinstance(parameter, Rows) and isinstance(parameter.listed(written), list):
        rows, listed = list(map(prepare, parameter.__get__(outline))), parameter.listed
        return lambda value: list(map(operator.call, rows, listed(value)))
    return None


def _varies(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_varies, value.values() if isinstance(value, dict) else value))
    return value is VARYING
