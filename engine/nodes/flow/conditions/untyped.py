"""The older conditions, which compare values as they come: If 1, Filter 1, and Switch 1 and 2."""

import operator
from collections.abc import Callable, Iterator, Mapping

from engine.context.scripts import Scripts, deferred, script
from engine.model.comparisons import is_empty, is_truthy, ordered, strictly_equal
from engine.model.conversion import type_of, wrong_type
from engine.model.errors import NodeError
from engine.model.javascript import to_number, to_string
from engine.model.parameters import (
    Anything,
    Choice,
    Parameters,
    Rows,
)
from engine.model.values import Json
from engine.nodes.flow.conditions import Test, combined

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


class Comparison(Parameters):
    value1 = Anything("The value to test.", "")
    operation = Choice("How the two are compared.", *_OPERATIONS, *_NEGATIONS, "regex", fixed=True)
    value2 = Anything("The value to compare it with.", "")


class BooleanComparison(Comparison):
    value1 = Comparison.value1.with_default(False)
    value2 = Comparison.value2.with_default(False)


class DateComparison(Comparison):
    operation = Comparison.operation.with_default("after")


class NumberComparison(Comparison):
    value1 = Comparison.value1.with_default(0)
    operation = Comparison.operation.with_default("smaller")
    value2 = Comparison.value2.with_default(0)


COMPARISONS = {
    "number": NumberComparison,
    "string": Comparison,
    "boolean": BooleanComparison,
    "dateTime": DateComparison,
}


class Conditions(Parameters):
    boolean = Rows("Comparisons of booleans.", BooleanComparison)
    date_time = Rows("Comparisons of dates.", DateComparison)
    number = Rows("Comparisons of numbers.", NumberComparison)
    string = Rows("Comparisons of texts.", Comparison)


def problems(written: Json) -> Iterator[NodeError]:
    """n8n takes conditions in the newer layout for true."""
    filled = {kind for kind, listed in written.items() if listed} if isinstance(written, dict) else set()
    others = filled - COMPARISONS.keys()
    if others and (others == filled or not others <= _TYPED_LAYOUT):
        yield NodeError("its conditions do not have the layout of this version")


def prepare(group: Conditions, needs_all: bool, scripts: Scripts) -> Test:
    comparisons = [*group.boolean, *group.date_time, *group.number, *group.string]
    return combined([prepare_one(each, scripts) for each in comparisons], needs_all)


def prepare_one(comparison: Comparison, scripts: Scripts) -> Test:
    operation, of_dates = comparison.operation, isinstance(comparison, DateComparison)
    test = deferred(
        _test, of_dates, _NEGATIONS.get(operation, operation), comparison.value1, comparison.value2, scripts
    )
    return (lambda: not test()) if operation in _NEGATIONS else test


def _test(of_dates: bool, operation: str, left: Json, right: Json, scripts: Scripts) -> Test:
    if operation == "regex":
        return scripts.call(script("matches"), _text(left), _text(right)).result
    if of_dates:
        instants = [_instant(side, scripts) for side in (left, right)]
        return lambda: _OPERATIONS[operation](*(instant() for instant in instants))
    return lambda: _OPERATIONS[operation](left, right)


def _instant(value: Json, scripts: Scripts) -> Callable[[], float]:
    if type_of(value) == "number":
        return lambda: to_number(value)
    if isinstance(value, str):
        return scripts.call(script("instant", "read_loosely"), value, "system").result
    raise wrong_type(value, "date", "each side of a condition")
