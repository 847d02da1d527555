"""How JavaScript reads and prints JSON values, for code that must agree with it without running it."""

import math
import re
import sys
from decimal import Decimal
from enum import Enum
from typing import Final

from engine.model.values import Json

_MAX_SAFE_INTEGER = 2**53
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_WHITE_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_DECIMAL = re.compile(r"[-+]?(Infinity|([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?)")
_OTHER_BASE = re.compile("0([xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")


class Undefined(Enum):
    UNDEFINED = "undefined"

    def __bool__(self) -> bool:
        return False


UNDEFINED: Final = Undefined.UNDEFINED


def to_string(value: Json) -> str:
    """`String(value)`."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)):
        return format_number(value)
    if isinstance(value, list):
        return ",".join("" if each is None else to_string(each) for each in value)
    if isinstance(value, dict):
        return "[object Object]"
    return "null" if value is None else "undefined"


def to_number(value: Json) -> float:
    """`Number(value)`."""
    if value is None or isinstance(value, float):
        return value or 0.0
    if isinstance(value, int):
        return float(value if abs(value) <= _MAX_SAFE_INTEGER else Decimal(value))
    text = to_string(value).strip(_WHITE_SPACE) or "0"
    if _DECIMAL.fullmatch(text):
        return float(text)
    return to_number(int(text, 0)) if _OTHER_BASE.fullmatch(text) else math.nan


def is_long_integer(value: Json) -> bool:
    """One that JavaScript may round."""
    return isinstance(value, int) and abs(value) >= _MAX_SAFE_INTEGER


def format_number(number: float) -> str:
    """The shortest digits that read back as the same double, with an exponent from 1e21 up and below 1e-6.

    An integer keeps the digits that JavaScript would round away, since it is often an id.
    """
    if isinstance(number, int) and abs(number) <= sys.float_info.max:
        return str(number)
    if isinstance(number, float) and 1e-4 <= abs(number) < 1e16:  # where Python writes no exponent either
        return repr(number).removesuffix(".0")
    number = float(Decimal(number))  # float() alone raises for an integer that JavaScript reads as Infinity
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if number == 0:
        return "0"
    return format(Decimal(repr(number)).normalize(), "f" if 1e-6 <= abs(number) < 1e21 else "e")


def round_trip(value: Json) -> Json:
    """`JSON.parse` and then `JSON.stringify`: floats lose a fraction of zero, and keys that are indexes go first."""
    if isinstance(value, str):
        return join_surrogates(str(value))
    if isinstance(value, float) and abs(value) <= _MAX_SAFE_INTEGER:
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        keys = sorted(value, key=_key_order) if any(map(str.isdigit, value)) else value
        return {join_surrogates(key): round_trip(value[key]) for key in keys}
    if isinstance(value, list):
        return [round_trip(each) for each in value]
    if value is None or (isinstance(value, int) and abs(value) <= sys.float_info.max):
        return value
    text = format_number(value)
    if text.endswith(("Infinity", "NaN")):
        return None
    return float(text) if "." in text or "e" in text else int(text)


def join_surrogates(text: str) -> str:
    """In JavaScript's UTF-16, two halves of a character that meet are that character."""
    if text.isascii() or not _SURROGATE_PAIR.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _key_order(key: str) -> float:
    is_index = re.fullmatch("0|[1-9][0-9]{0,9}", key) and int(key) < 2**32 - 1
    return int(key) if is_index else math.inf
