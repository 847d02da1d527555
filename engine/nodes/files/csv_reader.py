"""CSV text as items."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.values import Json

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 2**16
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n]|\Z)', re.IGNORECASE)  # Excel's way to name the delimiter
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_QUOTED = r'"((?:[^"]++|"")*+)"'
_QUOTED_CELL = re.compile(rf"(?<![^{_DELIMITERS}\r\n ]){_QUOTED}")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_ADVICE = 'check the options "delimiter", "headerRow", "fromLine" and "relaxQuotes"'

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class CsvReader:
    delimiter: str | None  # without one, the file shows it
    has_header: bool
    keeps_empty_cells: bool
    relaxes_quotes: bool
    first_line: int
    max_rows: int | None
    bad_rows_allowed: float

    def read(self, text: str) -> Iterator[dict[str, Json]]:
        rows = self._rows(text)
        header = [name.strip() for name in next(filter(any, rows), [])] if self.has_header else None
        for row in islice(rows if self.keeps_empty_cells else filter(any, rows), self.max_rows):
            if header is not None:
                yield self._record(header, row)
            else:
                yield {"row": row if self.keeps_empty_cells else {str(n): cell for n, cell in enumerate(row) if cell}}

    def _rows(self, text: str) -> Iterator[list[str]]:
        """The rows that are as wide as the first."""
        sep_line = _SEP_LINE.match(text)
        first_line = max(self.first_line, 2 if sep_line else 1)
        text = text[sum(map(len, islice(_lines(text), first_line - 1))) :]
        sample = _sample_of(text)
        delimiter = sep_line[1] if sep_line else self._delimiter_in(sample)
        reader = csv.reader(
            _lines(_requoted(text, delimiter) if self.relaxes_quotes else text),
            delimiter=delimiter,
            skipinitialspace=self.has_header and _is_spaced(sample[0], delimiter),
            strict=True,
        )
        width, bad_rows = 0, 0
        while True:
            line = first_line + reader.line_num
            try:
                row = next(reader)
                if width != 1 and len(row) == 1 and not row[0].strip():
                    continue
                width = width or len(row)
                if row and len(row) != width:
                    raise csv.Error(f"it has {len(row)} cell(s) where the first row has {width}")
            except StopIteration:
                return
            except csv.Error as error:
                bad_rows += 1
                if bad_rows > self.bad_rows_allowed:
                    raise NodeError(f"line {line} cannot be read as CSV: {error} ({_ADVICE})") from None
            else:
                if row:
                    yield row

    def _delimiter_in(self, sample: Sequence[str]) -> str:
        """The editor fills in a comma unasked, so that yields to a header which has another delimiter instead."""
        if self.delimiter == "," and self.has_header and "," not in sample[0] and re.search("[;\t]", sample[0]):
            return _detected_delimiter(sample)
        return self.delimiter or _detected_delimiter(sample)

    def _record(self, header: Sequence[str], row: Sequence[str]) -> dict[str, Json]:
        record: dict[str, Json] = dict.fromkeys(header, "") if self.keeps_empty_cells else {}
        for name, cell in zip(header, row, strict=True):
            if cell:
                if record.get(name, cell) not in ("", cell):
                    raise NodeError(f"two columns {f'are named {shown(name)}' if name else 'have no name'} ({_ADVICE})")
                record[name] = cell
        return record


def _lines(text: str) -> Iterator[str]:
    """With their ends. `io.StringIO` would copy the text, at four bytes for each character."""
    return (line[0] for line in _LINE.finditer(text))


def _sample_of(text: str) -> list[str]:
    """The first rows, at least one, without what their quotes hold."""
    rows = re.split("[\r\n]", _QUOTED_CELL.sub('""', text[:_SAMPLE_CHARACTERS]))
    if len(text) > _SAMPLE_CHARACTERS and len(rows) > 1:
        rows.pop()
    return [row for row in rows if row.strip()] or [""]


def _detected_delimiter(sample: Sequence[str]) -> str:
    """The one that splits the most rows as it splits the first. `csv.Sniffer` takes letters and decimal commas too."""
    first, *rest = sample
    candidates = [each for each in ",;\t" if each in first] or [each for each in "|" if each in first]
    if not candidates:  # one column, or a title above a table, which must not pass for one column
        return next((each for each in ",;\t" if len(rest) > 1 and all(each in row for row in rest[-2:])), ",")
    fits = {each: sum(row.count(each) == first.count(each) for row in rest) for each in candidates}
    best = [each for each in candidates if fits[each] == max(fits.values())]
    if len(best) == 1 or "\t" in best:  # cells seldom hold a tab
        return best[-1]
    if not any("," in _DECIMAL_COMMA.sub("", row) for row in rest or sample):
        return ";"
    raise NodeError('the file could be separated by "," or by ";": set the option "delimiter"')


def _is_spaced(header: str, delimiter: str) -> bool:
    """Whether it is typed as `a, b, c`."""
    return header.count(delimiter) == header.count(f"{delimiter} ") > 0


def _requoted(text: str, delimiter: str) -> str:
    """A cell that goes on after its closing quote keeps its quotes as text."""

    def requote(cell: re.Match[str]) -> str:
        return '"""' + cell[1] + '""' + cell[2].replace('"', '""') + '"' if cell[2] else cell[0]

    within_cell = rf"[^{re.escape(delimiter)}\r\n]"
    return re.sub(f"(?<!{within_cell}){_QUOTED}({within_cell}*)", requote, text)
