"""`onceward check`, `import` and `export`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from app.cli.database import editor_for, run_on_database
from app.cli.output import print_json, print_text, readable_json
from app.platform.errors import BadInput
from app.platform.settings import Settings, read_settings
from app.services.credentials.keyring import Keyring
from app.services.credentials.store import CredentialStore
from app.services.workflows import listing
from app.services.workflows.activation import NoTrigger, activation_of
from app.services.workflows.catalog import Catalog
from app.services.workflows.files import WorkflowFile, read_each, read_workflows
from app.services.workflows.importing import KEPT_OWN_SETTINGS, Imported, import_all, missing_for
from app.services.workflows.references import credentials_of, workflows_of
from engine.model.errors import InvalidWorkflow
from engine.model.values import Json
from scheduler.database import Database, Row

_Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files of workflows, or folders of such files.")]


def check(paths: _Paths) -> None:
    """Say whether workflows can run here, and what they need. Uses no database."""
    timezone = read_settings().timezone
    verdicts = []
    for each in read_each(paths):
        if isinstance(each, BadInput):
            print_text(*str(each).split("\n"))
            verdicts.append(False)
            continue
        problems = _problems_of(each, timezone)
        needs = [f"needs {reference}" for reference in (*credentials_of(each.workflow), *workflows_of(each.workflow))]
        _report(f"{each.where}: {'cannot run' if problems else 'can run'}", [*problems, *needs])
        verdicts.append(not problems)
    if len(verdicts) > 1:
        print_text(f"{sum(verdicts):,} of {len(verdicts):,} can run.")
    raise typer.Exit(0 if all(verdicts) else 1)


def import_(
    paths: _Paths,
    publish: Annotated[bool, typer.Option("--publish", help="Publish them too.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take a file even if it looks like another workflow than the stored one.")
    ] = False,
) -> None:
    """Store workflows as drafts, all or none. Importing a file again updates its workflow."""
    files = read_workflows(paths)

    async def work(database: Database, settings: Settings) -> None:
        editor = await editor_for(database, "import", settings)
        catalog, credentials = Catalog(database), CredentialStore(database, Keyring(settings))
        for each in await import_all(editor, files, publish=publish, replace=replace):
            file, kept = each.file, [KEPT_OWN_SETTINGS] if each.kept_own_settings else []
            _report(
                f'{file.where}: {each.change} {file.id} "{file.workflow.name}"{_standing(each, publish)}',
                [*_problems_of(file, settings.timezone), *await missing_for(file, catalog, credentials), *kept],
            )

    run_on_database(work, create=True)


def export(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="With none, all of them.")] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write ID.json for each, and print nothing.")
    ] = None,
    published: Annotated[bool, typer.Option("--published", help="The published versions, not the drafts.")] = False,
) -> None:
    """Print stored workflows in n8n's format: one as an object, and otherwise a list."""
    rows = run_on_database(lambda database, _: _stored(database, ids or [], published))
    documents = [{"id": row["id"], **json.loads(row["published" if published else "draft"])} for row in rows]
    if to:
        _write_each(documents, to)
    else:
        print_json(documents[0] if len(ids or []) == 1 else documents)


def _problems_of(file: WorkflowFile, timezone: str) -> list[str]:
    try:
        activation_of(file.workflow, timezone)
    except NoTrigger:
        return [] if file.workflow.nodes else ["it has no nodes that do anything"]
    except InvalidWorkflow as error:
        return error.problems
    return []


def _standing(imported: Imported, publishing: bool) -> str:
    if imported.activation:
        return ", published"
    if publishing:
        return ", a draft: no trigger would start it"
    return ", a draft; the published version goes on running" if imported.was_published else ", a draft"


def _report(heading: str, details: Iterable[str]) -> None:
    print_text(heading, *(f"  {detail}" for detail in details))


async def _stored(database: Database, ids: list[str], published: bool) -> list[Row]:
    only_published = published or None
    if not ids:
        return await listing.search(database, published=only_published)
    return [await listing.find(database, each, published=only_published) for each in ids]


def _write_each(documents: list[Json], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for document in documents:
            (folder / f"{document['id']}.json").write_bytes(readable_json(document))
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None
