"""`onceward run` and `make-test`."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn, TypeAlias

import typer
import uvloop

from app.cli import filters
from app.cli.database import run_on_database
from app.cli.output import print_json, print_note
from app.platform.embedded import embedded_postgres
from app.platform.errors import BadInput
from app.platform.logs import configure_logs
from app.platform.settings import Settings, read_settings
from app.server.run_once import missing_sub_workflows, run_once, run_test, with_stored_children
from app.services.credentials.store import CredentialStore
from app.services.drafts.manual import ManualOptions
from app.services.executions.run_data import result_data
from app.services.variables import stored_variables
from app.services.workflow_tests.comparing import output_of
from app.services.workflow_tests.recording import record_test
from app.services.workflow_tests.spec import WorkflowTest
from app.services.workflows.entry import with_a_trigger
from app.services.workflows.files import WorkflowFile, prefixing_errors, read_json, read_workflows
from app.services.workflows.references import credentials_of
from engine.history.state import Execution
from engine.model.credentials import FixedCredentials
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
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run with this test's mocks, and compare with what it expects.")
    ] = None,
) -> None:
    """Run a workflow once, apart from any server, and print its result. Without --test, its calls are real."""
    settings, options = read_settings(), ManualOptions(trigger, read_input(given), None if pinned else {}, until)
    configure_logs("error")
    main, *others = _runnable(file, children or [])
    with prefixing_errors(main.where):
        main = with_a_trigger(main)
    files = [main, *others]
    if test:
        if pinned or given or trigger:
            raise BadInput(
                "--test: the test's file has the pins, the input and the trigger, so give no option for them"
            )
        _run_test(settings, files, test, until, full)

    async def run_with_stored(database: Database, credential_store: CredentialStore) -> Execution:
        every, variables = await with_stored_children(database, files), await stored_variables(database)
        return await run_once(private, every, options, credential_store, variables)

    with _on_private_database(settings) as private:
        reads_stored = any(credentials_of(each.workflow) or each.workflow.variables_used for each in files)
        if (reads_stored or missing_sub_workflows(files)) and (settings.database_url or settings.data_dir.exists()):
            execution = run_on_database(run_with_stored)
        else:
            execution = uvloop.run(run_once(private, files, options, FixedCredentials(), {}))
    print_json(result_of(execution, full))
    raise typer.Exit(0 if execution.ending == "success" else 1)


def make_test(execution_id: filters.ExecutionId) -> None:
    """Print a test for `run --test` that replays a stored execution. It holds that execution's data."""
    recorded = run_on_database(
        lambda log, catalog, credential_store: record_test(log, catalog, credential_store, execution_id)
    )
    print_json(recorded.test)
    print_note(*recorded.notes)


def _run_test(settings: Settings, files: list[WorkflowFile], file: Path, until: str | None, full: bool) -> NoReturn:
    document = read_json(file)
    with prefixing_errors(str(file)):
        test = WorkflowTest.read(document)
    with _on_private_database(settings) as private:
        execution, failures = uvloop.run(run_test(private, files, test, until))
    print_json(result_of(execution, full) | {"failures": failures})
    print_note(f"{file}: {'failed' if failures else 'passed'}", *(f"  {each}" for each in failures))
    raise typer.Exit(1 if failures else 0)


@contextmanager
def _on_private_database(settings: Settings) -> Iterator[Settings]:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the private Postgres is stopped too
    with tempfile.TemporaryDirectory(prefix="onceward-run-") as folder, embedded_postgres(Path(folder)) as url:
        apart = {"database_url": url, "blob_store": "", "shutdown_seconds": 0, "error_workflow": ""}
        # Nothing listens, but packaged nodes parse the resume URL.
        yield settings.model_copy(update=apart | {"public_url": settings.public_url or "http://onceward.invalid"})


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
        "output": output_of(execution),
    }
    if not execution.ending:
        result["error"] = {"message": "the execution cannot go on by itself, as when it waits for a call"}
    return result | {key: data[key] for key in ("error", *(["runData"] if full else [])) if key in data}
