"""Holds a node's parameters against their declaration."""

from collections.abc import Container, Iterator
from typing import Any

from engine.model.errors import NodeError
from engine.model.parameters import DependsOnItem, Options, Parameter, Parameters, Rows
from engine.model.parameters.groups import Nested
from engine.model.problems import Problem
from engine.model.spelling import suggestion
from engine.model.values import Json


def parameter_problems(used: Parameters, written: dict[str, Json], are_options: bool = False) -> Iterator[Problem]:
    """`used` is what the node reads of all that is `written`."""
    for name, value in written.items():
        if name not in used.DECLARED and name not in used.IGNORED:
            yield from _undeclared(used, name, value, written, are_options)
    for parameter in filter(used.uses, used.DECLARED.values()):
        yield from _problems_of(
            parameter, used, written.get(parameter.name) if parameter.name in used.json else parameter.default
        )


def _undeclared(used: Parameters, name: str, value: Json, taken: Container[str], is_option: bool) -> Iterator[Problem]:
    meant = suggestion(name, (each for each in used.DECLARED if each not in taken))
    if is_option and value:
        yield Problem("unsupported", f'the option "{used.path_of(name)}" is not supported{meant}')
    elif not is_option and value not in (None, "", {}, []):
        yield Problem("warning", f'"{used.path_of(name)}" is no parameter of this node, and is ignored{meant}')


def _problems_of(parameter: Parameter[Any], used: Parameters, written: Json) -> Iterator[Problem]:
    try:
        value = parameter.__get__(used)
    except DependsOnItem as error:
        if parameter.fixed:
            yield Problem("unsupported", str(error))
    except NodeError as error:
        # Any other value that does not fit fails only a run that reaches it, which some never do.
        is_decisive = parameter.required or parameter.fixed or parameter.STRICT
        yield Problem.of(error) if is_decisive else Problem("warning", str(error))
    else:
        if isinstance(parameter, Rows):
            yield from _misplaced_rows(parameter, used, written)
            for row, written_row in zip(value, parameter.listed(written) if value else (), strict=True):
                yield from parameter_problems(row, written_row)
        elif isinstance(parameter, Nested) and value is not None:
            members = written if isinstance(written, dict) else {}
            yield from parameter_problems(value, members, are_options=isinstance(parameter, Options))


def _misplaced_rows(rows: Rows[Any], used: Parameters, written: Json) -> Iterator[Problem]:
    for key, value in written.items() if rows.under and isinstance(written, dict) else ():
        if key != rows.under and value:
            path = used.path_of(rows.name)
            yield Problem("warning", f'"{path}.{key}" is ignored, because the rows belong in "{path}.{rows.under}"')
