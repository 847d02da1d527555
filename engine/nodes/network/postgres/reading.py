"""Values on their way out of Postgres: from its text to the JSON that n8n makes of them."""

import datetime
import re
from typing import NamedTuple

from engine.model.conversion import as_json
from engine.model.values import Json, parse_json
from engine.nodes.network.postgres.column_types import ColumnType

_MOMENT = re.compile(
    r"(?P<year>\d{4,})-(?P<day>\d\d-\d\d)(?: (?P<time>[\d:.]+)(?P<offset>[-+][\d:]+)?)?(?P<before_christ> BC)?"
)
_INTERVAL = re.compile(
    r"(?:(?P<years>[-+]?\d+) years? ?)?(?:(?P<months>[-+]?\d+) mons? ?)?(?:(?P<days>[-+]?\d+) days? ?)?"
    r"(?:(?P<sign>[-+])?(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>\d\d)(?:\.(?P<fraction>\d+))?)?"
)
_ARRAY_TOKEN = r'[{{}}]|"(?:[^"\\]++|\\.)*+"|[^{{}}"{delimiter}]+'
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_CALENDAR_CYCLE_YEARS = 400


class Style(NamedTuple):
    large_as_numbers: bool  # or else an `int8` or a `numeric` is text, because JavaScript would round it
    dates_as_text: bool  # or else a `date` is its midnight
    in_array: bool = False  # n8n reads some types differently there


def to_json(text: str | None, kind: ColumnType, style: Style) -> Json:
    """A type that JSON has no form for stays as Postgres writes it."""
    if text is None:
        return None
    if kind.element:
        return _array(text, kind.element, kind.delimiter, style._replace(in_array=True))
    match kind.name:
        case "bool":
            return text == "t"
        case "int2" | "int4" | "oid":
            return int(text)
        case "int8" if style.large_as_numbers:
            return int(text)
        case "numeric" if style.large_as_numbers or style.in_array:
            return _number(text)
        case "float4" | "float8":
            return _number(text)
        case "json" | "jsonb":
            return parse_json(text)
        case "bytea" if text.startswith("\\x"):
            return {"type": "Buffer", "data": list(bytes.fromhex(text[2:]))}
        case "date" if not style.dates_as_text:
            return _moment(text)
        case "timestamp" | "timestamptz" if not text.endswith(" BC") or (style.in_array and not style.dates_as_text):
            return _moment(text)
        case "interval":
            return _interval(text)
        case "point" | "circle":
            return dict(zip(("x", "y", "radius"), map(_number, re.findall(r"[^<(,)>]+", text)), strict=False))
    return text


def _number(text: str) -> Json:
    return as_json(float(text))


def _array(text: str, element: ColumnType, delimiter: str, style: Style) -> Json:
    open_lists: list[list[Json]] = [[]]
    # Bounds other than the usual ones come first, as in `[0:1]={a,b}`.
    for token in re.findall(_ARRAY_TOKEN.format(delimiter=re.escape(delimiter)), text[text.index("{") :], re.DOTALL):
        if token == "{":
            open_lists.append([])
        elif token == "}":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        else:
            unquoted = _ESCAPE.sub(r"\1", token[1:-1]) if token.startswith('"') else token
            open_lists[-1].append(None if token == "NULL" else to_json(unquoted, element, style))
    return open_lists[0][0]


def _moment(text: str) -> str:
    """As JavaScript writes it. A date, or a time without a zone, counts as UTC. `infinity` stays as it is."""
    if not (parts := _MOMENT.fullmatch(text)):
        return text
    year = 1 - int(parts["year"]) if parts["before_christ"] else int(parts["year"])
    # Python knows only the years 1 to 9999, so the offset is applied in a year with the same calendar.
    stand_in = 2000 + year % _CALENDAR_CYCLE_YEARS
    local = f"{stand_in}-{parts['day']}T{parts['time'] or '00:00'}{parts['offset'] or 'Z'}"
    moment = datetime.datetime.fromisoformat(local).astimezone(datetime.UTC)
    year += moment.year - stand_in
    digits = f"{year:04}" if 0 <= year <= 9999 else f"{year:+07}"
    return f"{digits}-{moment:%m-%dT%H:%M:%S}.{moment.microsecond // 1000:03}Z"


def _interval(text: str) -> Json:
    if not (parts := _INTERVAL.fullmatch(text)):
        return text
    sign = -1 if parts["sign"] == "-" else 1
    amounts = {unit: int(parts[unit] or 0) for unit in ("years", "months", "days")}
    amounts |= {unit: sign * int(parts[unit] or 0) for unit in ("hours", "minutes", "seconds")}
    amounts["milliseconds"] = as_json(sign * int((parts["fraction"] or "").ljust(6, "0")) / 1000)
    return {unit: amount for unit, amount in amounts.items() if amount}
