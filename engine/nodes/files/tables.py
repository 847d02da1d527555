"""Items as CSV text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from engine.model.conversion import as_text, shown
from engine.model.errors import NodeError, Unsupported
from engine.model.parameters import Parameters, Text
from engine.model.values import Json

MAX_CELLS = 20_000_000

# What a spreadsheet would calculate. A sign or an @ counts only before a call or a reference to something outside,
# so that phone numbers, negative amounts and handles stay as they are.
_FORMULA = re.compile(r"\s*(?:=|[-+@].*?(?:[A-Za-z]\(|\|[^|!]*!))", re.DOTALL)


class Delimiter(Text):
    STRICT = True

    def read(self, value: Json, parameters: Parameters) -> str:
        """A tab cannot be typed into the editor's field, so people write `\\t`."""
        delimiter = "\t" if value == "\\t" else as_text(value or ",")
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise self.error(parameters, f"must be one character, and no quote, not {shown(value)}", Unsupported)
        return delimiter


def write_csv(records: Sequence[dict[str, Json]], delimiter: str, has_header: bool) -> str:
    flat = [_flat(record) for record in records]
    columns = list({name: None for record in flat for name in record})
    if len(flat) * len(columns) > MAX_CELLS:
        raise NodeError(f"{len(flat):,} rows of {len(columns):,} columns are past the limit of {MAX_CELLS:,} cells")
    needs_quotes = re.compile(f'["\\r\\n{re.escape(delimiter)}]')

    def line(values: Iterable[Json]) -> str:
        cells = map(_cell, values)
        return delimiter.join('"' + c.replace('"', '""') + '"' if needs_quotes.search(c) else c for c in cells)

    text = "\n".join([line(columns)] * has_header + [line(map(record.get, columns)) for record in flat])
    # Excel takes a file that starts with a bare ID for another format.
    return f'"ID"{text[2:]}' if has_header and columns[:1] == ["ID"] else text


def _flat(record: Json) -> dict[str, Json]:
    """Most records are flat already, and copies of them all would double the memory."""
    is_flat = isinstance(record, dict) and not any(isinstance(value, dict | list) for value in record.values())
    return record if is_flat else dict(_flattened(record))


def _flattened(container: Json, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if isinstance(value, dict | list):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _cell(value: Json) -> str:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return str(value).upper() if isinstance(value, bool) else as_text(value)
