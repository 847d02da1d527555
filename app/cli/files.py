"""`onceward check`, `import` and `export`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
import uvloop

from app.cli.database import run_on_database
from app.cli.output import AsJson, print_json, print_text, readable_json
from app.platform.errors import BadInput
from app.platform.settings import Settings, read_settings
from app.services.credentials.store import CredentialStore
from app.services.workflows import listing
from app.services.workflows.catalog import Catalog
from app.services.workflows.checking import needs_of, problems_in
from app.services.workflows.editing import Editor
from app.services.workflows.files import BadFile, read_each, read_workflows
from app.services.workflows.importing import KEPT_OWN_SETTINGS, Imported, import_all, missing_for
from engine.expressions import Evaluator
from engine.model.problems import Problem
from engine.model.values import Json
from scheduler.database import Database, Row

_Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files of workflows, or folders of such files.")]


class _Report(NamedTuple):
    where: str
    problems: list[Problem]
    is_workflow: bool = True

    @property
    def can_run(self) -> bool:
        return not any(problem.prevents_running for problem in self.problems)

    @property
    def warnings(self) -> int:
        return sum(problem.kind == "warning" for problem in self.problems)

    def as_json(self) -> Json:
        problems = [{"kind": each.kind, "node": each.node, "message": each.message} for each in self.problems]
        return {"file": self.where, "problems": problems}


def check(
    paths: _Paths,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a warning too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say whether workflows can run here, what looks like a mistake, and what they need. Uses no database."""
    reports = uvloop.run(_check_each(paths, read_settings()))
    if as_json:
        print_json([report.as_json() for report in reports])
    else:
        _print_reports(reports)
    raise typer.Exit(0 if all(report.can_run and not (strict and report.warnings) for report in reports) else 1)


def import_(
    paths: _Paths,
    publish: Annotated[bool, typer.Option("--publish", help="Publish them too.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take a file even if it looks like another workflow than the stored one.")
    ] = False,
) -> None:
    """Store workflows as drafts, all or none. Importing a file again updates its workflow."""
    files = read_workflows(paths)

    async def work(settings: Settings, editor: Editor, catalog: Catalog, credential_store: CredentialStore) -> None:
        async with Evaluator() as evaluator:
            problems = {file.id: await problems_in(file, evaluator, settings) for file in files}
        for each in await import_all(editor, files, publish=publish, replace=replace):
            file, kept = each.file, [KEPT_OWN_SETTINGS] if each.kept_own_settings else []
            _report(
                f'{file.where}: {each.change} {file.id} "{file.workflow.name}"{_standing(each, publish)}',
                [*map(_line, problems[file.id]), *await missing_for(file, catalog, credential_store), *kept],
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
    rows = run_on_database(lambda database: _stored(database, ids or [], published))
    documents = [{"id": row["id"], **json.loads(row["published" if published else "draft"])} for row in rows]
    if to:
        _write_each(documents, to)
    else:
        print_json(documents[0] if len(ids or []) == 1 else documents)


async def _check_each(paths: list[Path], settings: Settings) -> list[_Report]:
    async with Evaluator() as evaluator:
        return [
            _Report(each.where, each.problems, is_workflow=False)
            if isinstance(each, BadFile)
            else _Report(each.where, [*await problems_in(each, evaluator, settings), *needs_of(each.workflow)])
            for each in read_each(paths)
        ]


def _print_reports(reports: list[_Report]) -> None:
    for report in reports:
        if report.is_workflow:
            _report(f"{report.where}: {'can run' if report.can_run else 'cannot run'}", map(_line, report.problems))
        else:
            print_text(*(f"{report.where}: {problem}" for problem in report.problems))
    if len(reports) > 1:
        runnable, warned = sum(each.can_run for each in reports), sum(bool(each.warnings) for each in reports)
        warnings = f" {warned:,} {'has' if warned == 1 else 'have'} warnings." if warned else ""
        print_text(f"{runnable:,} of {len(reports):,} can run.{warnings}")


def _line(problem: Problem) -> str:
    if problem.kind == "needs":
        return problem.message
    return f"warning: {problem}" if problem.kind == "warning" else str(problem)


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
