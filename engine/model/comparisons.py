"""JavaScript's tests and comparisons, on JSON values and UNDEFINED."""

import json
import math
from collections.abc import Callable

from engine.model.javascript import UNDEFINED, to_number, to_string
from engine.model.values import Json

_SORTING = json.JSONEncoder(sort_keys=True, check_circular=False)


def canonical(value: Json) -> str:
    """The same text for values that are deeply equal, whatever the order of their keys."""
    return _SORTING.encode(value)


def is_absent(value: Json) -> bool:
    return value is None or value is UNDEFINED


def is_nan(value: Json) -> bool:
    return isinstance(value, float) and math.isnan(value)


def is_empty(value: Json) -> bool:
    return is_absent(value) or is_nan(value) or value in ("", [], {})


def is_truthy(value: Json) -> bool:
    return isinstance(value, (dict, list)) or (bool(value) and not is_nan(value))


def strictly_equal(left: Json, right: Json) -> bool:
    """`===`, under which true is not 1 and no two objects are the same."""
    return isinstance(left, bool) == isinstance(right, bool) and not isinstance(left, (dict, list)) and left == right


def ordered(compare: Callable[[Json, Json], bool]) -> Callable[[Json, Json], bool]:
    """`<` and its kin: two texts compare as texts, and anything else as numbers."""

    def in_order(left: Json, right: Json) -> bool:
        left = to_string(left) if isinstance(left, (dict, list)) else left
        right = to_string(right) if isinstance(right, (dict, list)) else right
        are_texts = isinstance(left, str) and isinstance(right, str)
        return compare(left, right) if are_texts else compare(to_number(left), to_number(right))

    return in_order
