"""Values on their way into Postgres, as text. Whatever the node has read from a column can be written to one."""

import re
from decimal import Decimal

from engine.model.conversion import as_text
from engine.model.values import Json
from engine.nodes.network.postgres.column_types import ColumnType

_INTEGER_BITS = {"int2": 16, "int4": 32, "int8": 64}
_INTERVAL_UNITS = {"years", "months", "days", "hours", "minutes", "seconds", "milliseconds"}
_FAR_YEAR = re.compile(r"([-+]\d{6}|0000)(-\d\d-\d\dT[\d:.]+Z)")


def to_text(value: Json, kind: ColumnType) -> str | None:
    """Postgres reads the text as it would read a literal, so every type works, the database's own too."""
    if value is None:
        return None
    if kind.element and isinstance(value, list):
        return _array(value, kind.element, kind.delimiter)
    match kind.name, value:
        case "bytea", {"type": "Buffer", "data": list(data)} if all(isinstance(each, int) for each in data):
            return f"\\x{bytes(data).hex()}"
        case "point", {"x": x, "y": y}:
            return f"({as_text(x)},{as_text(y)})"
        case "circle", {"x": x, "y": y, "radius": radius}:
            return f"<({as_text(x)},{as_text(y)}),{as_text(radius)}>"
        case "interval", dict() if value.keys() <= _INTERVAL_UNITS and all(map(_is_number, value.values())):
            return " ".join(f"{Decimal(str(amount)):+f} {unit}" for unit, amount in value.items()) or "0"
        case "date" | "timestamp" | "timestamptz", str() if far := _FAR_YEAR.fullmatch(value):
            year = int(far[1])
            return f"{year:04}{far[2]}" if year > 0 else f"{1 - year:04}{far[2]} BC"
    return as_text(value)


def cast_for(value: Json, kind: ColumnType) -> str:
    """A number that an integer's place cannot hold is a `numeric`, as its literal would be.

    So Postgres rounds 2.6 to store it, and compares it as it is.
    """
    if kind.element and isinstance(value, list):
        casts = (cast_for(each, kind if isinstance(each, list) else kind.element) for each in value)
        return "::numeric[]" if any(casts) else ""
    if kind.name not in _INTEGER_BITS or not _is_number(value):
        return ""
    return "" if value % 1 == 0 and abs(value) < 2 ** (_INTEGER_BITS[kind.name] - 1) else "::numeric"


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _array(values: list[Json], element: ColumnType, delimiter: str) -> str:
    def written(value: Json) -> str:
        if isinstance(value, list) and not element.element and element.name not in ("json", "jsonb"):
            return _array(value, element, delimiter)
        text = to_text(value, element)
        return "NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "{" + delimiter.join(map(written, values)) + "}"
