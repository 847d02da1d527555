"""What `onceward apply` sends, and what it is told."""

import re
from typing import Annotated, Literal, TypeAlias

from typing_extensions import TypedDict

from app.platform.fields import Input, doc, matching
from engine.model.values import Json

Kind = Literal["workflow", "schedule", "variable"]

_Origin: TypeAlias = Annotated[
    str, matching(re.compile(r"[^\x00\ud800-\udfff]{1,2000}"), "1 to 2,000 characters, without NUL")
]


class Definition(Input):
    kind: Annotated[Kind, doc("What it defines.")]
    file: Annotated[str, doc("What messages call its file.")]
    origin: Annotated[_Origin, doc("A path that names its file alike from every machine, with slashes.")]
    document: Annotated[dict[str, Json], doc("A workflow's export with an id, a NewSchedule, or a NewVariable.")]


class Deployment(Input):
    definitions: Annotated[list[Definition], doc("All that the folders hold.", max_length=10_000)]
    prune: Annotated[
        list[_Origin], doc("Retires what was applied from these origins or from below them, and is now left out.")
    ] = []  # noqa: RUF012 (Pydantic copies it)
    replace: Annotated[bool, doc("Takes a workflow even if it looks like another one than the stored one.")] = False
    dry_run: Annotated[bool, doc("Checks and answers in the same way, and changes nothing.")] = False


class Change(TypedDict):
    kind: Annotated[Kind, doc("What it is.")]
    name: Annotated[str, doc("A workflow's id, a schedule's name or a variable's key.")]
    change: Annotated[Literal["created", "updated", "unchanged", "retired"], doc("What becomes of it.")]
    diff: Annotated[list[str], doc("The lines of a unified diff, from what ran before.")]
    notes: Annotated[list[str], doc("What else is worth knowing about it.")]


class Applied(TypedDict):
    changes: Annotated[list[Change], doc("One for each definition, and for each that is retired.")]
