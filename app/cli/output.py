"""Users' text on standard output: tables and lines for people, JSON for scripts."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, NamedTuple, TypeAlias

import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from engine.model.values import Json

AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_UNLIMITED_WIDTH = 100_000
_UNSAFE_RANGES = r"\x7f-\x9f\u2028-\u202e\u2066-\u2069"  # also those that change the text direction
_CONTROLS = re.compile(rf"[\x00-\x1f{_UNSAFE_RANGES}]")
_CONTROLS_THAT_JSON_ALLOWS = re.compile(f"[{_UNSAFE_RANGES}]")
_STYLES = {"plain": "", "good": "green", "warning": "yellow", "bad": "bold red", "heading": "bold"}
_STATUS_TONES = {"success": "good", "error": "bad", "crashed": "bad", "canceled": "warning"}


class Styled(NamedTuple):
    text: str
    tone: str


def styled_status(status: str) -> Styled:
    return Styled(status, _STATUS_TONES.get(status, "plain"))


def readable_json(value: Json, indent: int | None = 2) -> bytes:
    """A lone surrogate becomes its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    text = _CONTROLS_THAT_JSON_ALLOWS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)
    return text.encode(errors="backslashreplace") + b"\n"


def print_json(value: Json) -> None:
    sys.stdout.buffer.write(readable_json(value))


def print_json_line(value: Json) -> None:
    sys.stdout.buffer.write(readable_json(value, indent=None))


def print_note(*lines: str) -> None:
    """Prints to standard error, so that a script does not mistake it for a result."""
    sys.stdout.flush()
    for line in lines:
        print(_printable(line), file=sys.stderr)


def print_styled(line: Styled) -> None:
    Console().print(_cell(line), soft_wrap=True)


def print_text(*lines: str) -> None:
    for line in lines:
        print(_printable(line))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """When the output is a pipe, each row is one line, however long."""
    table = Table(box=None, pad_edge=False, show_header=any(headers))
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(_cell(cell) for cell in row))
    Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(table)


def print_record(record: Mapping[str, Json]) -> None:
    given = {name: value for name, value in record.items() if value is not None}
    as_text = (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in given.values())
    print_table(["", ""], zip(given, as_text, strict=True))


@contextmanager
def progress_bar(doing: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to tell how far the work has got. Only a terminal shows it."""
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda reached: bar.update(task, completed=reached)


def _cell(value: object) -> Text:
    if isinstance(value, Styled):
        return Text(_printable(value.text), _STYLES[value.tone])
    return Text(_printable("-" if value is None else str(value)))


def _printable(text: str) -> str:
    """Escapes control characters, so that a name cannot break a line or send commands to the terminal."""
    shown = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
    return shown.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def list_by_default(group: typer.Typer, index: Callable[..., None]) -> None:
    """Without a subcommand, the group lists."""

    @group.callback(invoke_without_command=True)
    def run(context: typer.Context, as_json: AsJson = False) -> None:
        if context.invoked_subcommand is None:
            index(as_json=as_json)
