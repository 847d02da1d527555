"""`onceward workflows`."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeAlias
from urllib.parse import quote
from uuid import UUID

import typer

from app.cli import filters, remote
from app.cli.database import run_on_database
from app.cli.output import AsJson, Styled, list_by_default, print_json, print_note, print_table, print_text
from app.platform.settings import Settings
from app.platform.times import calendar_of
from app.services.workflows import listing
from app.services.workflows.editing import Edit, Editor
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Database, Row

cli = typer.Typer(help="List, publish, roll back and pause workflows.")

_FIELDS = ("id", "name", "active", "paused", "isArchived", "versionId", "activeVersionId", "updatedAt")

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
def rollback(
    key: Annotated[str, typer.Argument(metavar="WORKFLOW", help="Its id, or its name unless ONCEWARD_URL is set.")],
    to: Annotated[UUID | None, typer.Option(metavar="VERSION", help="Publish this version instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Publish the version that the published one replaced. Works over the API if ONCEWARD_URL is set."""
    if not remote.named_url():
        _change([key], lambda edit, each: edit.publish(each, to) if to else edit.roll_back(each), as_json)
        return
    path = f"/workflows/{quote(key, safe='')}"
    workflow = remote.post(f"{path}/publish", {"versionId": str(to)}) if to else remote.post(f"{path}/rollback")
    _print_changed([{name: workflow[name] for name in _FIELDS}], as_json)


@cli.command()
def archive(keys: _Keys, as_json: AsJson = False) -> None:
    """Unpublish them and put them away. Their executions go on, and stay listed."""
    _change(keys, lambda edit, workflow_id: edit.set_archived(workflow_id, True), as_json)


@cli.command()
def unarchive(keys: _Keys, as_json: AsJson = False) -> None:
    """Bring archived workflows back, unpublished."""
    _change(keys, lambda edit, workflow_id: edit.set_archived(workflow_id, False), as_json)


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

    _print_changed(run_on_database(work), as_json)


def _print_changed(changed: list[dict[str, Json]], as_json: bool) -> None:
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
        "isArchived": row["archived_at"] is not None,
        "versionId": str(row["draft_version_id"]),
        "activeVersionId": published and str(published),
        "updatedAt": format_instant(row["updated_at"]),
    }


def _state(each: dict[str, Json]) -> Styled:
    words = ["published" if each["active"] else "archived" if each["isArchived"] else "not published"]
    if each["active"] and each["activeVersionId"] != each["versionId"]:
        words.append("with a different draft")
    if each["paused"]:
        words.append("paused")
    return Styled(", ".join(words), "warning" if each["paused"] else "good" if each["active"] else "plain")
