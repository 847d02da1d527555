"""Conditions that name their type: If 2, Filter 2 and Switch 3."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from engine.context.parameters import choice
from engine.context.scripts import Scripts, deferred, script
from engine.model.comparisons import is_absent, is_empty, is_nan, is_truthy, ordered, strictly_equal
from engine.model.conversion import TYPES, as_text, convert, type_of, wrong_type
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.values import Json
from engine.nodes.flow.conditions import Test, combined

_Operations: TypeAlias = Mapping[str, Callable[[Json, Json], bool]]

_ORDER = {"gt": operator.gt, "lt": operator.lt, "gte": operator.ge, "lte": operator.le}
_DATE_ORDER = {
    "equals": operator.eq,
    "notEquals": operator.ne,
    "after": operator.gt,
    "before": operator.lt,
    "afterOrEquals": operator.ge,
    "beforeOrEquals": operator.le,
}
_UNARY = ("exists", "notExists", "empty", "notEmpty", "true", "false")


_PRESENCE: _Operations = {
    "exists": lambda left, _: not (is_absent(left) or is_nan(left)),
    "notExists": lambda left, _: is_absent(left) or is_nan(left),
    "empty": lambda left, _: is_empty(left),
    "notEmpty": lambda left, _: not is_empty(left),
}
_EQUALITY: _Operations = {"equals": strictly_equal, "notEquals": lambda left, right: not strictly_equal(left, right)}


def _by_length(compare: Callable[[Json, Json], bool]) -> Callable[[Json, Json], bool]:
    return lambda left, right: compare(len(left), right)


_OPERATIONS: Mapping[str, _Operations] = {
    "string": {
        **_EQUALITY,
        "contains": lambda left, right: right in left,
        "notContains": lambda left, right: right not in left,
        "startsWith": str.startswith,
        "notStartsWith": lambda left, right: not left.startswith(right),
        "endsWith": str.endswith,
        "notEndsWith": lambda left, right: not left.endswith(right),
    },
    "number": {**_EQUALITY, **{name: ordered(compare) for name, compare in _ORDER.items()}},
    "boolean": {**_EQUALITY, "true": lambda left, _: left is True, "false": lambda left, _: left is not True},
    "array": {
        "contains": lambda left, right: any(strictly_equal(each, right) for each in left),
        "notContains": lambda left, right: not any(strictly_equal(each, right) for each in left),
        **{f"length{name[0].upper()}{name[1:]}": _by_length(compare) for name, compare in _EQUALITY.items()},
        **{f"length{name.title()}": _by_length(ordered(compare)) for name, compare in _ORDER.items()},
    },
    "object": {},
    "any": {},
    "dateTime": _DATE_ORDER,
}


def problems(group: Json) -> Iterator[str]:
    if not isinstance(group, dict) or (any(map(group.get, _OPERATIONS)) and not group.get("conditions")):
        yield "its conditions do not have the layout of this version"
        return
    choice(group, "combinator", "and", "or")
    for condition in group.get("conditions", []):
        kind, operation = _operator(condition)
        presence = ("exists", "notExists") if kind == "any" else _PRESENCE
        is_known = operation in presence or (kind == "string" and operation in ("regex", "notRegex"))
        if kind not in _OPERATIONS or not (is_known or operation in _OPERATIONS[kind]):
            yield f'the {kind} operation "{operation}" is not supported'


def prepare(group: dict[str, Json], scripts: Scripts) -> Test:
    options = group.get("options") or {}
    tests = [deferred(_test, condition, options, scripts) for condition in group.get("conditions", [])]
    return combined(tests, needs_all=group.get("combinator", "and") == "and")


def _operator(condition: dict[str, Json]) -> tuple[str, str]:
    chosen = condition.get("operator", {})
    return chosen.get("type", "string"), chosen.get("operation", "equals")


def _test(condition: dict[str, Json], options: dict[str, Json], scripts: Scripts) -> Test:
    kind, operation = _operator(condition)
    left = condition.get("leftValue", UNDEFINED)
    right = None if operation in _UNARY else condition.get("rightValue", UNDEFINED)
    if kind == "dateTime":
        return _date_test(operation, left, right, scripts)
    left = _operand(left, kind, options, "the left side of a condition")
    if kind != "array" or operation.startswith("length"):
        right = _operand(right, "number" if kind == "array" else kind, options, "the right side of a condition")
    elif (element := condition["operator"].get("rightType")) in TYPES:
        right = _operand(right, element, options, "the right side of a condition")
    if operation in _PRESENCE:
        return lambda: _PRESENCE[operation](left, right)
    if kind == "string":
        left, right = ("" if is_absent(side) else side for side in (left, right))
    elif kind == "array" and is_absent(left):
        left = []
    is_regex = operation in ("regex", "notRegex")
    if not options.get("caseSensitive", True):
        left = [_lower(each) for each in left] if kind == "array" else _lower(left)
        right = right if is_regex else _lower(right)
    if is_regex:
        found = scripts.call(script("matches"), left, right)
        return lambda: bool(found.result() == (operation == "regex"))
    return lambda: _OPERATIONS[kind][operation](left, right)


def _operand(value: Json, kind: str, options: dict[str, Json], what: str) -> Json:
    if is_absent(value) or kind in (type_of(value), "any"):
        return value
    if options.get("typeValidation", "strict") == "strict":
        raise wrong_type(value, kind, what)
    version = options.get("version", 1)
    if kind == "boolean":
        try:
            return convert(value, kind, what) if version >= 2 else is_truthy(value)
        except NodeError:
            return is_truthy(value)
    if kind == "number" and version >= 3 and (value == [] or (isinstance(value, str) and not value.strip())):
        return None
    return convert(value, kind, what)


def _date_test(operation: str, left: Json, right: Json, scripts: Scripts) -> Test:
    instant = script("instant", "read_loosely")
    calls = [None if is_absent(side) else scripts.call(instant, as_text(side), "default") for side in (left, right)]

    def test() -> bool:
        instants: list[Json] = [call and call.result() for call in calls]
        if operation in _PRESENCE:
            return _PRESENCE[operation](*instants)
        return None not in instants and bool(_DATE_ORDER[operation](*instants))

    return test


def _lower(value: Json) -> Json:
    return value.lower() if isinstance(value, str) else value
