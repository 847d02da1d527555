"""Imports workflows that are pasted or uploaded, after showing what a check finds in them."""

from pathlib import Path
from typing import NamedTuple

from litestar import get, post
from litestar.di import NamedDependency

from app.platform.errors import BadInput, Refusal
from app.platform.settings import Settings
from app.services.credentials.store import CredentialStore
from app.services.workflows import listing
from app.services.workflows.catalog import Catalog
from app.services.workflows.checking import problems_in
from app.services.workflows.editing import Editor
from app.services.workflows.files import WorkflowFile, read_text
from app.services.workflows.importing import import_all, missing_for
from app.web.console.context import Context, Page, PageContext
from app.web.console.views.wording import counted
from engine.expressions import Evaluator
from engine.model.errors import InvalidWorkflow
from engine.model.problems import Problem
from engine.model.text import decode
from engine.threads import compute
from scheduler.database import Database

_LARGEST_TEXT = 4 * 2**20
_LARGEST_FORM = 4 * _LARGEST_TEXT  # a checked text comes back with longer line ends, and perhaps beside a new file


class Checked(NamedTuple):
    file: WorkflowFile
    problems: list[Problem]
    replaces: str | None  # the name of the stored workflow with its id


@get("/import")
async def ask(context: Context) -> Page:
    return context.render("import.html", text="", file_name="", checked=[])


@post("/import", request_max_body_size=_LARGEST_FORM)
async def take(
    context: Context,
    settings: NamedDependency[Settings],
    database: NamedDependency[Database],
    catalog: NamedDependency[Catalog],
    credential_store: NamedDependency[CredentialStore],
    editor: NamedDependency[Editor],
) -> Page:
    """A file comes back as text, so the next request imports what was checked. A new file is always checked first."""
    text, file_name, action = context.raw("text").replace("\r\n", "\n"), context.text("fileName"), context.text("do")
    if upload := context.upload:
        text, file_name, action = decode(upload.content), upload.name, ""
    checked: list[Checked] = []
    try:
        if not text.strip():
            raise BadInput("Paste a workflow's JSON, or choose its file.")
        if len(text) > _LARGEST_TEXT:
            text = ""
            raise BadInput(f"The console takes up to {_LARGEST_TEXT // 2**20} MiB. Use `onceward import` for more.")
        files = await compute(lambda given: read_text(given, Path(file_name) if file_name else None), text)
        async with Evaluator() as evaluator:
            for file in files:
                problems = await problems_in(file, evaluator, settings)
                problems += (Problem("needs", each) for each in await missing_for(file, catalog, credential_store))
                stored = await listing.look_up(database, file.id)
                checked.append(Checked(file, problems, stored["name"] if stored else None))
        if action in ("draft", "publish"):
            return await _import(context, editor, files, publish=action == "publish")
    except (Refusal, InvalidWorkflow) as error:
        message = str(error).replace("pass --replace", 'choose "Replace"')
        return context.refuse("import.html", message, text=text, file_name=file_name, checked=checked)
    return context.render("import.html", text=text, file_name=file_name, checked=checked)


async def _import(context: PageContext, editor: Editor, files: list[WorkflowFile], *, publish: bool) -> Page:
    imported = await import_all(editor, files, publish=publish, replace=bool(context.text("replace")))
    published = sum(each.activation is not None for each in imported)
    said = f"Imported {counted(len(files), 'workflow')}, and published {published or 'none'}."
    if publish and published < len(files):
        said += " One that nothing would start stays a draft."
    return context.done(f"/workflows/{files[0].id}" if len(files) == 1 else "/workflows", said)


ROUTES = [ask, take]
