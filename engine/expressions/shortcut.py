"""Evaluates the commonest expressions without the sandbox: paths, literals, concatenation and arithmetic.

It declines wherever JavaScript might do something else, and a property test holds the two equal.
"""

import functools
import json
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from engine.expressions import arithmetic
from engine.expressions.scope import Scope
from engine.expressions.template import Parts, is_whole
from engine.history.lineage import item_at
from engine.model.errors import NodeError
from engine.model.javascript import UNDEFINED, is_long_integer, join_surrogates, round_trip, to_string
from engine.model.values import Item, Json

_Getter: TypeAlias = Callable[[Scope, int], Json]

_SPACE = r"[ \t\r\n]*"
_STRING = r"""(?:'[^'\\\r\n]*'|"[^"\\\r\n]*")"""
_INTEGER = r"(?:0|[1-9][0-9]{0,8})"
_KEY = re.compile(rf"\.([A-Za-z_$][\w$]*+)(?!\()|\[({_STRING}|{_INTEGER})\]", re.ASCII)
_LITERAL = re.compile(
    rf"{_SPACE}(?:(?P<string>{_STRING})|(?P<number>{_INTEGER}(?:\.[0-9]{{1,9}})?)|(?P<word>true|false|null))"
)
_PATH = re.compile(
    rf"""{_SPACE}(?:\$json | \$\((?P<node>{_STRING})\)\.(?P<pick>item|first\(\)|last\(\))\.json)
    (?P<keys>(?:{_KEY.pattern})*)""",
    re.VERBOSE | re.ASCII,
)
_OPENING = re.compile(rf"{_SPACE}(?:Math\.({'|'.join(arithmetic.FUNCTIONS)}))?\(")
_CLOSING = re.compile(rf"{_SPACE}\)")
_TO_FIXED = re.compile(r"\.toFixed\(([0-9])\)")
_PLUS_OR_MINUS = re.compile(rf"{_SPACE}([-+])")
_TIMES_OR_OVER = re.compile(rf"{_SPACE}([*/%])")
_END = re.compile(rf"{_SPACE}\Z")
_MOST_BRACKETS = 20
_WORDS = {"true": True, "false": False, "null": None}
# Names that an expression may not read, and those that every object inherits.
_INHERITED = re.compile(
    "__.*|constructor|prototype|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf"
)


class _Declined(Exception):
    pass


def evaluate(parts: Parts, scope: Scope, indexes: Sequence[int], splice_json: bool) -> list[Json] | None:
    """One string's value for each item, or None if it takes the sandbox."""
    getter = _compile_string(parts, splice_json)
    try:
        return [getter(scope, index) for index in indexes] if getter else None
    except (_Declined, ArithmeticError, NodeError, IndexError):
        return None


def reads(parts: Parts) -> bool:
    """Whether the string is of a form that needs no sandbox, and so is well formed."""
    return _compile_string(parts, False) is not None


@functools.lru_cache(maxsize=4096)
def _compile_string(parts: Parts, splice_json: bool) -> _Getter | None:
    try:
        getters = [_Compiler(code).whole() for code in parts[1::2]]
    except _Declined:
        return None
    if is_whole(parts):
        (only,) = getters
        return lambda scope, index: _whole(only(scope, index))
    show = _text if splice_json else _shown
    pairs = list(zip(getters, parts[2::2], strict=True))
    return lambda scope, index: join_surrogates(parts[0] + "".join(show(get(scope, index)) + t for get, t in pairs))


class _Compiler:
    """Recursive descent. What it cannot read to the end is declined, so it need not know the rest of JavaScript."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._position = 0
        self._brackets = 0

    def whole(self) -> _Getter:
        return self._sum_until(_END)

    def _sum_until(self, end: re.Pattern[str]) -> _Getter:
        getter = self._chain(_PLUS_OR_MINUS, lambda: self._chain(_TIMES_OR_OVER, self._operand))
        if not self._take(end):
            raise _Declined
        return getter

    def _chain(self, signs: re.Pattern[str], operand: Callable[[], _Getter]) -> _Getter:
        first, rest = operand(), []
        while sign := self._take(signs):
            rest.append((sign[1], operand()))
        return functools.partial(_from_the_left, first, rest) if rest else first

    def _operand(self) -> _Getter:
        if literal := self._take(_LITERAL):
            value = _WORDS[literal["word"]] if literal["word"] else _literal(literal["string"] or literal["number"])
            return lambda _scope, _index: value
        getter = _compile_path(path) if (path := self._take(_PATH)) else self._bracketed()
        if call := self._take(_TO_FIXED):
            return lambda scope, index: arithmetic.to_fixed(getter(scope, index), int(call[1]))
        return getter

    def _bracketed(self) -> _Getter:
        self._brackets += 1
        if self._brackets > _MOST_BRACKETS or not (opening := self._take(_OPENING)):
            raise _Declined
        inner, function = self._sum_until(_CLOSING), opening[1]
        return (lambda scope, index: arithmetic.call(function, inner(scope, index))) if function else inner

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._code, self._position):
            self._position = match.end()
        return match


def _compile_path(path: re.Match[str]) -> _Getter:
    keys = [name or _literal(literal) for name, literal in _KEY.findall(path["keys"])]
    if any(_INHERITED.fullmatch(str(key)) for key in keys):
        raise _Declined
    item = _compile_item(path["node"] and path["node"][1:-1], path["pick"])

    def read(scope: Scope, index: int) -> Json:
        value = item(scope, index)["json"]
        for key in keys:
            value = value.get(key, UNDEFINED) if type(value) is dict and type(key) is str else _member(value, key)
        return value

    return read


def _compile_item(node: str, pick: str | None) -> Callable[[Scope, int], Item]:
    if pick is None:
        return lambda scope, index: scope.items[index]
    if pick == "item":
        return lambda scope, index: item_at(scope.execution, scope.origin(node, index))
    position = 0 if pick == "first()" else -1
    return lambda scope, _: scope.items_of(scope.output_of(node))[position]


def _literal(source: str) -> Json:
    return json.loads(source) if source[0].isdigit() else source[1:-1]


def _member(value: Json, key: str | int) -> Json:
    if isinstance(value, dict):
        return value.get(str(key), UNDEFINED)
    if isinstance(value, list) and isinstance(key, int):
        return value[key] if key < len(value) else UNDEFINED
    if isinstance(value, list) and key == "length":
        return len(value)
    raise _Declined


def _from_the_left(first: _Getter, rest: list[tuple[str, _Getter]], scope: Scope, index: int) -> Json:
    left = first(scope, index)
    for sign, get in rest:
        right = get(scope, index)
        if sign == "+" and (isinstance(left, str) or isinstance(right, str)):
            if is_long_integer(left) or is_long_integer(right):
                raise _Declined
            left = _text(left)
            left += _text(right)  # in place, so a long chain costs no more than its result
        else:
            left = arithmetic.calculate(left, sign, right)
    return left


def _whole(value: Json) -> Json:
    if value is UNDEFINED:
        return value
    result = round_trip(value)
    if result is None and value is not None:
        raise _Declined  # an integer so large that it is Infinity
    return result


def _text(value: Json) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, (dict, list)):
        raise _Declined  # a field named toString changes how an object prints
    return to_string(value)


def _shown(value: Json) -> str:
    return "" if value is None or value is UNDEFINED else _text(value)
