"""`onceward run`."""

import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated, TypeAlias

import typer
import uvloop

from app.cli.database import run_on_database
from app.cli.output import print_json
from app.platform.embedded import embedded_postgres
from app.platform.errors import BadInput
from app.platform.logs import configure_logs
from app.platform.settings import read_settings
from app.server.run_once import missing_sub_workflows, run_once, with_stored_children
from app.services.credentials.store import CredentialStore
from app.services.drafts.manual import ManualOptions
from app.services.executions.run_data import result_data
from app.services.workflows.entry import with_a_trigger
from app.services.workflows.files import WorkflowFile, prefixing_errors, read_json, read_workflows
from app.services.workflows.references import credentials_of
from engine.history.state import Execution
from engine.model.credentials import Credentials, FixedCredentials
from engine.model.errors import InvalidWorkflow
from engine.model.values import Json, parse_json
from engine.run.check import problems_of
from scheduler.database import Database

Input: TypeAlias = Annotated[
    str | None, typer.Option("--input", metavar="JSON|@FILE", help="The trigger's item or items, or a webhook's body.")
]
Trigger: TypeAlias = Annotated[str | None, typer.Option(metavar="NODE", help="Where to begin, if that is not clear.")]
Until: TypeAlias = Annotated[str | None, typer.Option(metavar="NODE", help="Run only this node and those before it.")]
Full: TypeAlias = Annotated[bool, typer.Option("--full", help="Print every node's runs too.")]


def run(
    file: Annotated[Path, typer.Argument(help="A file with one workflow.")],
    given: Input = None,
    trigger: Trigger = None,
    until: Until = None,
    pinned: Annotated[bool, typer.Option("--pinned", help="Use the file's pinned data.")] = False,
    children: Annotated[
        list[Path] | None, typer.Option("--with", metavar="PATH", help="Sub-workflows that it calls. Repeatable.")
    ] = None,
    full: Full = False,
) -> None:
    """Run a workflow once, apart from any server, and print its result."""
    settings, options = read_settings(), ManualOptions(trigger, read_input(given), None if pinned else {}, until)
    configure_logs("error")
    main, *others = _runnable(file, children or [])
    with prefixing_errors(main.where):
        main = with_a_trigger(main)
    files = [main, *others]

    async def run_with(files: list[WorkflowFile], credentials: Credentials) -> Execution:
        return await run_once(private, files, options, credentials)

    async def run_with_stored(database: Database, credential_store: CredentialStore) -> Execution:
        return await run_with(await with_stored_children(database, files), credential_store)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the private Postgres is stopped too
    with tempfile.TemporaryDirectory(prefix="onceward-run-") as folder, embedded_postgres(Path(folder)) as url:
        private = settings.model_copy(update={"database_url": url, "blob_store": "", "shutdown_seconds": 0})
        needs_more = missing_sub_workflows(files) or any(credentials_of(each.workflow) for each in files)
        if needs_more and (settings.database_url or settings.data_dir.exists()):
            execution = run_on_database(run_with_stored)
        else:
            execution = uvloop.run(run_with(files, FixedCredentials()))
    print_json(result_of(execution, full))
    raise typer.Exit(0 if execution.ending == "success" else 1)


def read_input(given: str | None, option: str = "--input") -> Json:
    if given is None:
        return None
    if given.startswith("@"):
        return read_json(Path(given[1:]).expanduser())
    try:
        return parse_json(given)
    except ValueError as error:
        raise BadInput(f"{option}: not valid JSON: {error}; to read a file, write @FILE") from None


def _runnable(file: Path, children: list[Path]) -> list[WorkflowFile]:
    """The workflow, and then those that it may call."""
    main, *surplus = read_workflows([file])
    if surplus:
        raise BadInput(f"{file}: holds {len(surplus) + 1} workflows, and only one can be run")
    files = [main, *(each for each in read_workflows(children) if each.id != main.id)]
    for each in files[1:]:  # the first is checked later, and only the part of it that will run
        with prefixing_errors(each.where):
            if problems := list(problems_of(each.workflow)):
                raise InvalidWorkflow(problems)
    return files


def result_of(execution: Execution, full: bool) -> Json:
    last, data = execution.last_run, result_data(execution)
    result: dict[str, Json] = {
        "status": execution.ending or "unfinished",
        "lastNode": last.node,
        "output": [item["json"] for item in next(filter(None, last.outputs), [])],
    }
    if not execution.ending:
        result["error"] = {"message": "the execution cannot go on by itself, as when it waits for a call"}
    return result | {key: data[key] for key in ("error", *(["runData"] if full else [])) if key in data}
