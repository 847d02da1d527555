"""A query as its author wrote it. Whatever an expression or a `$1` brings into it is bound, and is never SQL."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from engine.expressions.template import split
from engine.model.conversion import as_text, shown
from engine.model.errors import NodeError
from engine.model.javascript import to_string
from engine.model.values import Json, dump_json
from engine.nodes.network.postgres.statement import Piece, Statement, Value, identifier, joined, statement

_HOLE = "\0"  # stands for an expression: SQL cannot hold this character
_STRING = r"'(?:[^']|'')*+'"
_TYPE = r"date|interval|time(?:stamp)?(?:tz|\s+with(?:out)?\s+time\s+zone)?|jsonb?|uuid|numeric|text"
_TOKEN = re.compile(
    rf"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<escaped>e'(?:[^'\\]|\\.|'')*+')
    |(?:(?P<type>{_TYPE})\s*)?(?P<string>{_STRING})
    |(?P<dollars>\$(?:[^\W\d]\w*)?\$)(?P<body>.*?)(?:(?P=dollars)|\Z)
    |(?P<name>"(?:[^"]|"")*+")
    |\$(?P<number>\d{{1,6}})(?::(?P<filter>[a-z]+))?
    |(?P<misplaced>(?:order|group)\s+by\s+\0|[\w$]*\w\0|\0[\w\0])
    |[\w$]+|.""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_LITERAL = rf"{_STRING}|[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{{1,3}})?|null|true|false"
_LITERALS = re.compile(rf"\s*(?:{_LITERAL})\s*(?>(?:,\s*(?:{_LITERAL})\s*)*)", re.IGNORECASE | re.ASCII)
_DOUBLES_QUOTES = re.compile(r"""["`]''["`]|'\\'\\''""")
# The statements of one call are a transaction already.
_TRANSACTION_CONTROL = re.compile(
    r"\s*(begin|start|commit|end)(\s+(transaction|work))?(\s+and\s+(no\s+)?chain)?\s*", re.IGNORECASE
)
_FILTERS = (None, "name", "csv", "list", "json")


class Query:
    def __init__(self, texts: Sequence[str], codes: Sequence[str] = ()) -> None:
        """`codes` are the expressions that stand between the `texts`. Raises NodeError if one cannot be bound."""
        if any(_HOLE in text for text in texts):
            raise NodeError("the query holds a NUL character")
        self.expressions = [f"={{{{{code}}}}}" for code in codes]
        self._doubles_quotes = [bool(_DOUBLES_QUOTES.search(code)) for code in codes]
        self._tokens = list(_TOKEN.finditer(_HOLE.join(texts)))
        for token in self._tokens:
            if token["misplaced"] or _HOLE in (token["escaped"] or ""):
                where = shown(token[0].replace(_HOLE, "{{…}}"))
                raise NodeError(f"an expression in a query must be a value, or be inside '…' or \"…\", unlike {where}")
            if token["filter"] not in _FILTERS:
                raise NodeError(f'"{token[0]}" is not supported: a query parameter is a value, a :name, :csv or :json')

    def bind(self, results: Sequence[Json], parameters: Sequence[Json]) -> list[Statement]:
        """`results` are the values of the expressions, and `parameters` those of `$1`, `$2` and so on."""
        fillings = iter(zip(map(to_string, results), self._doubles_quotes, strict=True))
        statements: list[list[Piece]] = [[]]
        for token in self._tokens:
            if token[0] == ";":
                statements.append([])
            elif token["number"]:
                statements[-1] += _parameter(token, parameters)
            else:
                statements[-1] += _filled(token, [next(fillings) for _ in range(token[0].count(_HOLE))])
        return [each for pieces in statements if _does_something(each := statement(*pieces))]


def is_one_expression(text: str) -> bool:
    parts = split(text.removeprefix("="))
    return len(parts) == 3 and not (parts[0] + parts[2]).strip("; \t\r\n")


def parse_query(text: str) -> Query:
    """In this parameter `{{ }}` is an expression with or without the leading `=`."""
    parts = split(text.removeprefix("="))
    return Query(parts[::2], parts[1::2]) if len(parts) > 1 else Query([text.removeprefix("=")])


def _filled(token: re.Match[str], fillings: list[tuple[str, bool]]) -> list[Piece]:
    if token["comment"]:
        return [" "]
    if not fillings:
        return [token[0]]
    if token["string"]:
        # An author who doubles the quotes in a value does so for a splice, and a bound value needs none.
        texts = [text.replace("''", "'") if doubled else text for text, doubled in fillings]
        value = Value(_interpolated(token["string"][1:-1].replace("''", "'"), texts))
        return ["CAST(", value, f" AS {token['type']})"] if token["type"] else [value]
    texts = [text for text, _ in fillings]
    if token["dollars"]:
        return [Value(_interpolated(token["body"], texts))]
    if token["name"]:
        return [identifier(_interpolated(token["name"][1:-1].replace('""', '"'), texts))]
    return joined(", ", _literals(texts[0]))


def _interpolated(pattern: str, texts: list[str]) -> str:
    return "".join(fixed + text for fixed, text in zip(pattern.split(_HOLE), [*texts, ""], strict=True))


def _literals(text: str) -> Iterator[list[Piece]]:
    """Outside quotes, an expression's text is read as SQL values with commas between them."""
    if not _LITERALS.fullmatch(text):
        raise NodeError(f"an expression outside quotes gave {shown(text)}, which is no SQL value; write '{{{{ … }}}}'")
    for literal in re.findall(_LITERAL, text, re.IGNORECASE | re.ASCII):
        if literal.startswith("'"):
            yield [Value(literal[1:-1].replace("''", "'"))]
        elif literal.isalpha():
            yield _typed({"true": True, "false": False}.get(literal.lower()))
        else:
            yield [Value(literal), f"::{_number_type(literal)}"]


def _parameter(token: re.Match[str], parameters: Sequence[Json]) -> list[Piece]:
    if not 1 <= int(token["number"]) <= len(parameters):
        if parameters:
            raise NodeError(f"the query uses ${token['number']}, but the query parameters end at ${len(parameters)}")
        return [token[0]]  # as in CREATE FUNCTION or PREPARE
    value = parameters[int(token["number"]) - 1]
    match token["filter"]:
        case "name":
            return [identifier(value)]
        case "json":
            return [Value(dump_json(value))]
        case "csv" | "list":
            return joined(", ", map(_typed, value if isinstance(value, list) else [value]))
    return _typed(value)


def _typed(value: Json) -> list[Piece]:
    """A number or a boolean has the type that it would have as a literal. Text takes the type of its place."""
    if isinstance(value, bool):
        return [Value(value), "::boolean"]
    if isinstance(value, int | float):
        return [Value(value), f"::{_number_type(as_text(value))}"]
    return [Value(value)]


def _number_type(literal: str) -> str:
    size = abs(Decimal(literal)) if literal.lstrip("+-").isdigit() else 2**63
    return "integer" if size < 2**31 else "bigint" if size < 2**63 else "numeric"


def _does_something(each: Statement) -> bool:
    return bool(each["values"] or (each["sql"][0].strip() and not _TRANSACTION_CONTROL.fullmatch(each["sql"][0])))
