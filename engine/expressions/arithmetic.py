"""JavaScript's arithmetic, where its standard fixes every bit: finite numbers in, and a finite number out.

Anything else raises ArithmeticError.
"""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal

from engine.model.javascript import is_long_integer
from engine.model.values import Json

_EXPONENT_FROM = 1e21
_HALF_UP = Context(prec=40, rounding=ROUND_HALF_UP)
_UNITS = [Decimal(1).scaleb(-places) for places in range(10)]


def _round(number: float) -> float:
    """Halves go up, also below zero. Adding 0.5 first would round twice."""
    below = math.floor(number)
    return below + (number - below >= 0.5)


def _remainder(left: float, right: float) -> float:
    return math.copysign(abs(left) % abs(right), left)


FUNCTIONS: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "ceil": math.ceil,
    "floor": math.floor,
    "round": _round,
    "trunc": math.trunc,
}
_OPERATORS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
}


def calculate(left: Json, sign: str, right: Json) -> float:
    return _finite(_OPERATORS[sign](_finite(left), _finite(right)))


def call(function: str, argument: Json) -> float:
    return float(FUNCTIONS[function](_finite(argument)))


def to_fixed(value: Json, places: int) -> str:
    """Rounds the double's exact value, so 1.005 gives 1.00."""
    number = _finite(value) or 0.0  # minus zero has no sign
    if abs(number) >= _EXPONENT_FROM:
        raise ArithmeticError
    return format(_HALF_UP.quantize(Decimal(number), _UNITS[places]), "f")


def _finite(value: Json) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    if type(value) is not int or is_long_integer(value):
        raise ArithmeticError
    return float(value)
