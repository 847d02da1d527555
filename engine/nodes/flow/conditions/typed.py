"""Conditions that name their type: If 2, Filter 2 and Switch 3."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from engine.context.scripts import Scripts, deferred, script
from engine.model.comparisons import is_absent, is_empty, is_nan, is_truthy, ordered, strictly_equal
from engine.model.conversion import TYPES, as_text, convert, type_of, wrong_type
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED
from engine.model.parameters import (
    Anything,
    Choice,
    Flag,
    Group,
    Integer,
    Parameters,
    Rows,
    Text,
)
from engine.model.spelling import suggestion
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


def _operations_of(kind: str) -> list[str]:
    presence = ("exists", "notExists") if kind == "any" else _PRESENCE
    return [*presence, *_OPERATIONS[kind], *(("regex", "notRegex") if kind == "string" else ())]


class Operator(Parameters):
    IGNORED = ("name", "singleValue")

    type = Choice("What both sides are.", *_OPERATIONS, fixed=True)
    operation = Text(
        "How they are compared. "
        + " ".join(f"For `{kind}`: {', '.join(f'`{name}`' for name in _operations_of(kind))}." for kind in _OPERATIONS),
        "equals",
        fixed=True,
    )
    right_type = Text("What the right side is, when an array is asked whether it contains that.")


class Condition(Parameters):
    IGNORED = ("id",)

    left_value = Anything("The value to test.")
    operator = Group("The comparison.", Operator)
    right_value = Anything("The value to compare it with.")


class Strictness(Parameters):
    IGNORED = ("leftValue",)

    case_sensitive = Flag("Tells upper case from lower case.", True)
    type_validation = Text("`strict` fails on a side of another type, and `loose` converts it.", "strict")
    version = Integer('From 2, `loose` reads "false" as false. From 3, it reads blank text as no number.', 1)


class Conditions(Parameters):
    conditions = Rows("The conditions.", Condition)
    combinator = Choice("Whether all of them must hold, or one.", "and", "or", fixed=True)
    options = Group("How values are compared.", Strictness, strict=False)


def problems(group: Conditions, written: Json) -> Iterator[NodeError]:
    """n8n takes conditions in the older layout for true, and an unknown operation for false."""
    if isinstance(written, dict) and any(map(written.get, _OPERATIONS)) and not written.get("conditions"):
        yield NodeError("its conditions do not have the layout of this version")
    for chosen in (condition.operator for condition in group.conditions):
        if chosen.operation not in (known := _operations_of(chosen.type)):
            named = f'"{chosen.path_of("operation")}": the {chosen.type} operation "{chosen.operation}"'
            yield NodeError(f"{named} is not supported{suggestion(chosen.operation, known)}")


def prepare(group: Conditions, scripts: Scripts) -> Test:
    options = group.options
    tests = [deferred(_test, condition, options, scripts) for condition in group.conditions]
    return combined(tests, needs_all=group.combinator == "and")


def _test(condition: Condition, options: Strictness, scripts: Scripts) -> Test:
    chosen = condition.operator
    kind, operation = chosen.type, chosen.operation
    left: Json = condition.left_value if "leftValue" in condition.json else UNDEFINED
    right = None if operation in _UNARY else condition.right_value if "rightValue" in condition.json else UNDEFINED
    if kind == "dateTime":
        return _date_test(operation, left, right, scripts)
    left = _operand(left, kind, options, "the left side of a condition")
    if kind != "array" or operation.startswith("length"):
        right = _operand(right, "number" if kind == "array" else kind, options, "the right side of a condition")
    elif (element := chosen.right_type) in TYPES:
        right = _operand(right, element, options, "the right side of a condition")
    if operation in _PRESENCE:
        return lambda: _PRESENCE[operation](left, right)
    if kind == "string":
        left, right = ("" if is_absent(side) else side for side in (left, right))
    elif kind == "array" and is_absent(left):
        left = []
    is_regex = operation in ("regex", "notRegex")
    if not options.case_sensitive:
        left = [_lower(each) for each in left] if kind == "array" else _lower(left)
        right = right if is_regex else _lower(right)
    if is_regex:
        found = scripts.call(script("matches"), left, right)
        return lambda: bool(found.result() == (operation == "regex"))
    return lambda: _OPERATIONS[kind][operation](left, right)


def _operand(value: Json, kind: str, options: Strictness, what: str) -> Json:
    if is_absent(value) or kind in (type_of(value), "any"):
        return value
    if options.type_validation == "strict":
        raise wrong_type(value, kind, what)
    version = options.version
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
