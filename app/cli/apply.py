"""`onceward apply`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from app.cli import remote
from app.cli.output import AsJson, Styled, print_json, print_styled, print_text
from app.platform.errors import BadInput
from app.services.deploying.folders import origin_of, read_definitions
from app.services.deploying.shapes import Change

_TONES = {"+": "good", "-": "bad"}


def apply(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Folders or files of workflows, schedules and variables.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and show the changes, and make none.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Retire what was applied from here and is gone.")] = False,
    name: Annotated[
        str | None, typer.Option(help="What the server knows the folder by, in place of its place in its repository.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take a file even if it looks like another workflow than the stored one.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make the server at ONCEWARD_URL match a folder, all or nothing."""
    if name is not None and not name.strip():
        raise BadInput("--name: must not be empty")
    origins = [(path, f"{name.strip()}/{path.resolve().name}" if name else origin_of(path)) for path in paths]
    terms = {"prune": [origin for _, origin in origins if prune], "replace": replace, "dryRun": dry_run}
    applied = remote.post("/apply", {"definitions": read_definitions(origins), **terms})
    if as_json:
        print_json(applied)
    else:
        _print(applied["changes"], dry_run)


def _print(changes: list[Change], dry_run: bool) -> None:
    for each in changes:
        if each["change"] != "unchanged" or each["notes"]:
            print_styled(Styled(f"{each['kind']} {each['name']}: {each['change']}", "heading"))
            print_text(*(f"  ({note})" for note in each["notes"]))
            for line in each["diff"]:
                print_styled(Styled(f"  {line}", _TONES[line[0]]))
    counts = Counter(each["change"] for each in changes)
    summary = ", ".join(f"{counts[change]:,} {change}" for change in ("created", "updated", "retired", "unchanged"))
    print_text(f"{summary}." + (" This was a dry run, so nothing has changed." if dry_run else ""))
