"""The older conditions, which compare values as they come: If 1, Filter 1, and Switch 1 and 2."""

import operator
from collections.abc import Callable, Iterator, Mapping

from engine.context.parameters import fixed, rows
from engine.context.scripts import Scripts, deferred, script
from engine.model.comparisons import is_empty, is_truthy, ordered, strictly_equal
from engine.model.conversion import type_of, wrong_type
from engine.model.javascript import to_number, to_string
from engine.model.values import Json
from engine.nodes.flow.conditions import Test, combined

# For each type, its default operation and its default value.
DEFAULTS: Mapping[str, tuple[str, Json]] = {
    "boolean": ("equal", False),
    "dateTime": ("after", ""),
    "number": ("smaller", 0),
    "string": ("equal", ""),
}
_TYPED_LAYOUT = {"options", "combinator", "conditions"}


def _text(value: Json) -> str:
    return to_string(value) if is_truthy(value) else ""


def _by_order(compare: Callable[[Json, Json], bool]) -> Callable[[Json, Json], bool]:
    return lambda *sides: ordered(compare)(*(side if is_truthy(side) else 0 for side in sides))


_OPERATIONS: Mapping[str, Callable[[Json, Json], bool]] = {
    "equal": strictly_equal,
    "smaller": _by_order(operator.lt),
    "smallerEqual": _by_order(operator.le),
    "larger": _by_order(operator.gt),
    "largerEqual": _by_order(operator.ge),
    "before": operator.lt,
    "after": operator.gt,
    "contains": lambda left, right: _text(right) in _text(left),
    "startsWith": lambda left, right: _text(left).startswith(_text(right)),
    "endsWith": lambda left, right: _text(left).endswith(_text(right)),
    "isEmpty": lambda left, _: is_empty(left),
}
_NEGATIONS = {
    "notEqual": "equal",
    "notContains": "contains",
    "notStartsWith": "startsWith",
    "notEndsWith": "endsWith",
    "isNotEmpty": "isEmpty",
    "notRegex": "regex",
}


def problems(parameters: dict[str, Json]) -> Iterator[str]:
    filled = {kind for kind, listed in parameters.get("conditions", {}).items() if listed}
    others = filled - DEFAULTS.keys()
    if others and (others == filled or not others <= _TYPED_LAYOUT):
        yield "its conditions do not have the layout of this version"
    for kind in DEFAULTS:
        for condition in rows(parameters, "conditions", kind):
            yield from problems_of_one(kind, condition)


def problems_of_one(kind: str, condition: dict[str, Json]) -> Iterator[str]:
    operation = fixed(condition.get("operation", DEFAULTS[kind][0]), "operation")
    if operation != "regex" and operation not in _OPERATIONS and operation not in _NEGATIONS:
        yield f'the {kind} operation "{operation}" is not supported'


def prepare(parameters: dict[str, Json], needs_all: bool, scripts: Scripts) -> Test:
    tests = [prepare_one(kind, each, scripts) for kind in DEFAULTS for each in rows(parameters, "conditions", kind)]
    return combined(tests, needs_all)


def prepare_one(kind: str, condition: dict[str, Json], scripts: Scripts) -> Test:
    operation, value = DEFAULTS[kind]
    operation = condition.get("operation", operation)
    sides = condition.get("value1", value), condition.get("value2", value)
    test = deferred(_test, kind, _NEGATIONS.get(operation, operation), *sides, scripts)
    return (lambda: not test()) if operation in _NEGATIONS else test


def _test(kind: str, operation: str, left: Json, right: Json, scripts: Scripts) -> Test:
    if operation == "regex":
        return scripts.call(script("matches"), _text(left), _text(right)).result
    if kind == "dateTime":
        instants = [_instant(side, scripts) for side in (left, right)]
        return lambda: _OPERATIONS[operation](*(instant() for instant in instants))
    return lambda: _OPERATIONS[operation](left, right)


def _instant(value: Json, scripts: Scripts) -> Callable[[], float]:
    if type_of(value) == "number":
        return lambda: to_number(value)
    if isinstance(value, str):
        return scripts.call(script("instant", "read_loosely"), value, "system").result
    raise wrong_type(value, "date", "each side of a condition")
