r"""The schema, the migrations that lead to it, and named queries.

`schema/` defines today's database, with a file for each object. A migration is a numbered folder whose files run in
the order of their names. Until it is released it includes files of the schema, with psql's `\ir`, and so repeats none.

A query is the text after `-- name: lock_due` in `queries/tasks.sql`, and is asked for as `tasks.lock_due`.
"""

import functools
import hashlib
import re
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).parent
_INCLUDE = re.compile(r"^\\ir (\S+)$", flags=re.MULTILINE)


class Migration(NamedTuple):
    version: int
    needs: int  # the oldest migration that a release must know to run on the result: its own, or `-- needs: N`
    script: str

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.script.encode()).hexdigest()


@functools.cache
def query(name: str) -> str:
    file, _, statement = name.partition(".")
    _, *parts = re.split(
        r"^-- name: (\w+)\n", (_ROOT / "queries" / f"{file}.sql").read_text("utf-8"), flags=re.MULTILINE
    )
    return dict(zip(parts[::2], parts[1::2], strict=True))[statement].strip()


def migrations() -> list[Migration]:
    found = []
    for folder in sorted((_ROOT / "migrations").glob("[0-9]*")):
        script = "\n".join(with_includes(file) for file in sorted(folder.glob("*.sql")))
        stated = re.search(r"^-- needs: (\d+)$", script, flags=re.MULTILINE)
        found.append(Migration(int(folder.name), int(stated[1] if stated else folder.name), script))
    return found


def with_includes(file: Path) -> str:
    """Its text, with the file that a line names in place of that line."""
    return _INCLUDE.sub(lambda line: (file.parent / line[1]).read_text("utf-8").rstrip(), file.read_text("utf-8"))
