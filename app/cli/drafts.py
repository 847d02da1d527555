"""`onceward execute` and `test`: trying a stored draft on the instances that are running."""

import asyncio
import time
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from app.cli.database import run_on_database
from app.cli.output import print_json, print_note
from app.cli.run import Full, Input, Trigger, Until, read_input, result_of
from app.platform.errors import Conflict
from app.platform.settings import Settings
from app.services.drafts.arming import TEST_SECONDS, arm
from app.services.drafts.manual import ManualOptions, draft_of, earlier_execution, manual_cause
from app.services.executions.ids import LARGEST_ID, ExecutionIds
from app.services.executions.journal import entry_of, execution_stream, first_entries, replay
from app.services.workflows.catalog import Catalog
from app.services.workflows.files import read_json
from engine.history import events
from engine.history.sharing import SharedValues
from engine.history.state import Execution
from engine.model.values import Json
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.errors import Behind, Stale
from scheduler.log import Log
from scheduler.writes import DONE, READY, Event, Write

WorkflowId: TypeAlias = Annotated[str, typer.Argument(help="A stored workflow's id.")]
PinFile: TypeAlias = Annotated[
    Path | None, typer.Option("--pin", metavar="FILE", help="Items by node name, in place of the draft's pinned data.")
]
NoPins: TypeAlias = Annotated[bool, typer.Option("--no-pins", help="Run the pinned nodes too.")]

_POLL_SECONDS = 0.1


def execute(
    workflow_id: WorkflowId,
    given: Input = None,
    trigger: Trigger = None,
    until: Until = None,
    reuse: Annotated[
        int | None,
        typer.Option(metavar="ID", min=0, max=LARGEST_ID, help="Take unchanged results from this execution."),
    ] = None,
    pin: PinFile = None,
    no_pins: NoPins = False,
    full: Full = False,
    patience: Annotated[float, typer.Option(min=0, help="Seconds to wait for an instance to take it.")] = 10,
) -> None:
    """Run a stored workflow's draft on a running instance, and follow it."""
    options = ManualOptions(trigger, read_input(given), _pin_data(pin, no_pins), until, reuse)

    async def work(
        database: Database,
        settings: Settings,
        log: Log,
        catalog: Catalog,
        clock: DatabaseClock,
        execution_ids: ExecutionIds,
    ) -> Execution:
        draft = await draft_of(database, catalog, workflow_id)
        earlier = await earlier_execution(log, catalog, workflow_id, options)
        cause = manual_cause(draft, options, earlier, clock.datetime(), settings.timezone)
        execution_id = await execution_ids.next()
        stream = execution_stream(execution_id)
        entries = first_entries(cause.first_events(clock.now()), SharedValues(log.blobs.threshold))
        await log.append(Write(stream, entries, READY, after_seq=0, subject=workflow_id))
        print_note(f"execution {execution_id}")
        if not await _has_events(database, stream, len(entries), patience):
            await _withdraw(log, stream, len(entries))
        return await _follow(log, catalog, stream)

    _conclude(run_on_database(work), full)


def await_test_call(
    workflow_id: WorkflowId,
    trigger: Trigger = None,
    until: Until = None,
    pin: PinFile = None,
    no_pins: NoPins = False,
    full: Full = False,
) -> None:
    """Let a draft take one call at /webhook-test/ or /form-test/ within two minutes, and follow it."""
    options = ManualOptions(trigger, None, _pin_data(pin, no_pins), until)

    async def work(
        database: Database, settings: Settings, log: Log, catalog: Catalog, execution_ids: ExecutionIds
    ) -> Execution:
        armed = await arm(database, execution_ids, await draft_of(database, catalog, workflow_id), options)
        for method, path in armed.routes:
            print_note(f"waiting for {method} {settings.public_url}{path}")
        stream = execution_stream(armed.execution_id)
        if not await _has_events(database, stream, 0, TEST_SECONDS):
            raise Conflict("no call came within two minutes. It must go to a running `onceward serve`.")
        print_note(f"execution {armed.execution_id}")
        return await _follow(log, catalog, stream)

    _conclude(run_on_database(work), full)


def _pin_data(file: Path | None, no_pins: bool) -> Json:
    return read_json(file) if file else {} if no_pins else None


def _conclude(execution: Execution, full: bool) -> None:
    print_json({"executionId": execution.id, **result_of(execution, full)})
    raise typer.Exit(0 if execution.ending == "success" else 1)


async def _has_events(database: Database, stream: str, after_seq: int, seconds: float) -> bool:
    """Waits up to `seconds` for the stream to have events after `after_seq`."""
    deadline = time.monotonic() + seconds
    while not await database.fetch("log.read_stream", stream, after_seq):
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


async def _withdraw(log: Log, stream: str, seq: int) -> None:
    """Cancels an execution that no instance took. It would otherwise run whenever a server next starts."""
    ending = [entry_of(events.CancelRequested()), entry_of(events.ExecutionFinished("canceled"))]
    try:
        await log.append(Write(stream, ending, DONE, needs_task=True, after_seq=seq))
    except (Behind, Stale):
        return  # an instance has taken it after all
    raise Conflict(
        "no instance took the execution, so it is cancelled. Start `onceward serve` (not with `--role webhook`), "
        "raise --patience if all are busy, or run a file with `onceward run`."
    )


async def _follow(log: Log, catalog: Catalog, stream: str) -> Execution:
    history: list[Event] = []
    while not history or history[-1].task_state not in ("done", "dead"):
        await asyncio.sleep(_POLL_SECONDS)
        for event in await log.read(stream, len(history)):
            history.append(event)
            if line := _progress_of(event):
                print_note(line)
    return await replay(catalog, history)


def _progress_of(event: Event) -> str | None:
    facts = event.facts
    match event.type:
        case events.NodeFinished.TYPE:
            return f"{facts['node']}: " + (facts.get("given") or f"done in {facts['seconds']:.2f} s")
        case events.NodeFailed.TYPE:
            return f"{facts['node']}: failed"
        case events.NodeRetrying.TYPE:
            return f"{facts['node']}: failed, and will be tried again"
        case events.WaitStarted.TYPE | events.ResumeAwaited.TYPE:
            return f"{facts['node']}: waiting (Ctrl-C leaves the execution running)"
    return f"running on {event.instance}" if event.task_state == "running" else None
