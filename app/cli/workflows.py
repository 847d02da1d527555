"""`onceward workflows`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeAlias

import typer

from app.cli import filters
from app.cli.database import run_on_database
from app.cli.output import AsJson, Styled, list_by_default, print_json, print_note, print_table, print_text
from app.platform.settings import Settings
from app.platform.times import calendar_of
from app.services.workflows import listing
from app.services.workflows.editing import Edit, Editor
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Database, Row

cli = typer.Typer(help="List, publish and pause workflows.")

_Keys: TypeAlias = Annotated[
    list[str], typer.Argument(metavar="WORKFLOW...", help="Ids or names. All change, or none.")
]


@cli.command("list")
def index(
    name: Annotated[str | None, typer.Option(help="Only those with this in their name.")] = None,
    limit: filters.Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """List workflows."""

    async def work(database: Database, settings: Settings) -> None:
        calendar = await calendar_of(database, settings.timezone)
        rows = await listing.search(database, name=name, limit=limit + 1)
        found = [_described(row) for row in rows[:limit]]
        if as_json:
            print_json(found)
        elif found:
            cells = ([each["id"], each["name"], _state(each), calendar.written(each["updatedAt"])] for each in found)
            print_table(["Id", "Name", "State", f"Changed ({calendar.zone})"], cells)
        else:
            print_note("No workflow matches." if name else "There are no workflows; `onceward import` adds some.")
        if len(rows) > limit:
            print_note("There are more: raise --limit, or narrow the list with --name.")

    run_on_database(work)


list_by_default(cli, index)


@cli.command()
def publish(keys: _Keys, as_json: AsJson = False) -> None:
    """Publish the drafts."""
    _change(keys, Edit.publish, as_json)


@cli.command()
def unpublish(keys: _Keys, as_json: AsJson = False) -> None:
    """Start no more executions. Those that exist go on."""
    _change(keys, Edit.unpublish, as_json)


@cli.command()
def pause(keys: _Keys, as_json: AsJson = False) -> None:
    """Go on accepting calls and runs, and let their executions wait."""
    _change(keys, lambda edit, workflow_id: edit.set_paused(workflow_id, True), as_json)


@cli.command()
def resume(keys: _Keys, as_json: AsJson = False) -> None:
    """Start the executions that have waited."""
    _change(keys, lambda edit, workflow_id: edit.set_paused(workflow_id, False), as_json)


def _change(keys: list[str], change: Callable[[Edit, str], Awaitable[object]], as_json: bool) -> None:
    async def work(database: Database, editor: Editor) -> list[dict[str, Json]]:
        ids = sorted({await filters.workflow_id(database, key) for key in keys})
        async with editor.edit() as edit:
            for workflow_id in ids:
                await change(edit, workflow_id)
            return [_described(row) for workflow_id in ids if (row := await edit.find(workflow_id))]

    changed = run_on_database(work)
    if as_json:
        print_json(changed)
    else:
        print_text(*(f'{each["id"]} "{each["name"]}": {_state(each).text}' for each in changed))


def _described(row: Row) -> dict[str, Json]:
    published = row["published_version_id"]
    return {
        "id": row["id"],
        "name": row["name"],
        "active": published is not None,
        "paused": row["paused"],
        "versionId": str(row["draft_version_id"]),
        "activeVersionId": published and str(published),
        "updatedAt": format_instant(row["updated_at"]),
    }


def _state(each: dict[str, Json]) -> Styled:
    words = ["published" if each["active"] else "not published"]
    if each["active"] and each["activeVersionId"] != each["versionId"]:
        words.append("with a different draft")
    if each["paused"]:
        words.append("paused")
    return Styled(", ".join(words), "warning" if each["paused"] else "good" if each["active"] else "plain")
