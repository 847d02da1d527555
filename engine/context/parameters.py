"""Reading a node's parameters before any execution exists."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.javascript import to_number
from engine.model.parameters import is_expression
from engine.model.values import Json, dump_json


def fixed(value: Json, name: str) -> Json:
    """A value that cannot depend on an item. The editor leaves a `=` in front of some fixed values."""
    if is_expression(value):
        raise NodeError(f'"{name}" cannot be an expression')
    if isinstance(value, dict):
        return {key: fixed(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [fixed(each, name) for each in value]
    return value.removeprefix("=") if isinstance(value, str) else value


def choice(parameters: Mapping[str, Json], name: str, *supported: str) -> str:
    """A fixed choice. Exports leave out a default, so the first of `supported` must be that."""
    if name not in parameters:
        return supported[0]
    value = fixed(parameters[name], name)
    if value not in supported:
        raise NodeError(f'"{name}" is {dump_json(value)}, which is not supported (supported: {", ".join(supported)})')
    return str(value)


def in_use(parameters: dict[str, Json], *names: str) -> dict[str, Json]:
    """Exports keep what other modes and versions left behind, which must not be evaluated. Null counts as left out."""
    used = {name: parameters[name] for name in names if parameters.get(name) is not None}
    return parameters if len(used) == len(parameters) else used  # a node's own are taken apart only once


def needed_by(parameters: Mapping[str, Json], name: str, needs: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """The parameters that a choice needs, by its value. One that an expression makes may need any of them."""
    value = parameters.get(name)
    if isinstance(value, str) and value.startswith("="):
        return [each for names in needs.values() for each in names]
    return needs.get(str(value), ())


def require(parameters: Mapping[str, Json], *names: str) -> None:
    for name in names:
        if parameters.get(name) in (None, ""):
            raise NodeError(f'"{name}" must not be empty')


def unsupported_options(options: Mapping[str, Json], supported: Collection[str]) -> Iterator[str]:
    """An option that is switched off or empty changes nothing, so it is no problem."""
    for name, value in options.items():
        if value and name not in supported:
            yield f'the option "{name}" is not supported'


def rows(parameters: Mapping[str, Json], name: str, kind: str) -> list[dict[str, Json]]:
    """The entries of a list that the editor stores as `{name: {kind: [...]}}`."""
    listed = (parameters.get(name) or {}).get(kind) or []
    return listed if isinstance(listed, list) else [listed]


def field_names(listed: Json) -> list[str]:
    """Names typed with commas between them, or given as a list by an expression."""
    names = listed.split(",") if isinstance(listed, str) else listed or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise NodeError(f"field names must be text or a list of texts, not {shown(listed)}")
    return [name.strip() for name in names if name.strip()]


def check_choice(parameters: Mapping[str, Json], name: str, *supported: str) -> None:
    """For a choice that may depend on the item, and then cannot be judged before a run."""
    if not is_expression(parameters.get(name)):
        choice(parameters, name, *supported)


def whole_number(value: Json, what: str, least: int, most: int | None = None) -> int:
    """An expression may give it as text."""
    number = math.nan if value is None or value == "" else to_number(value)
    if not (number.is_integer() and least <= number <= (math.inf if most is None else most)):
        bounds = f"{least:,} or more" if most is None else f"from {least:,} to {most:,}"
        raise NodeError(f"{what} must be a whole number, {bounds}, not {shown(value)}")
    return int(number)


def check_option(options: Mapping[str, Json], name: str, read: Callable[[Json], object]) -> None:
    """Lets `read` refuse an option before a run, unless it depends on the item."""
    if not is_expression(options.get(name)):
        read(fixed(options.get(name), name))
