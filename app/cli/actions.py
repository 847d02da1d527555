"""`onceward retry`, `fork`, `cancel`, `requeue`, `discard` and `erase`."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, TypeAlias, TypeVar

import typer

from app.cli import filters
from app.cli.database import run_on_instance
from app.cli.output import AsJson, print_json, print_note, print_table, print_text, progress_bar
from app.platform.errors import BadInput, Conflict, Refusal
from app.platform.settings import Settings
from app.platform.times import calendar_of
from app.services.actions import bulk_retry, canceling, dead_letters
from app.services.actions.retry import AlreadyRetried, Retrier, Retry
from app.services.executions import erasure
from app.services.executions.executor import Executor
from app.services.executions.ids import LARGEST_ID
from app.services.executions.journal import EXECUTION, execution_id_of, execution_stream
from app.services.queries.executions import Filter
from app.services.queries.names import workflow_names
from engine.history.events import RetryOptions
from engine.model.errors import InvalidWorkflow
from engine.model.values import Json
from scheduler.database import Database
from scheduler.log import Log
from scheduler.writes import kind_of

_Ids: TypeAlias = Annotated[list[int] | None, typer.Argument(metavar="[ID]...", min=0, max=LARGEST_ID)]
_SomeIds: TypeAlias = Annotated[list[int], typer.Argument(metavar="ID...", min=0, max=LARGEST_ID)]
_Current: TypeAlias = Annotated[
    bool, typer.Option("--current-version", help="Run the version that is published now, not the original's.")
]
_All: TypeAlias = Annotated[bool, typer.Option("--all", help="Every dead letter.")]
_Target = TypeVar("_Target", int, str)

_FILTERS = ("statuses", "workflow", "schedule", "labels", "modes", "since", "until")
_MOST_ROWS = 50
_WORDS = {"wouldRetry": "would retry"}


def retry(
    context: typer.Context,
    ids: _Ids = None,
    statuses: filters.Statuses = None,
    workflow: filters.Workflow = None,
    schedule: filters.Schedule = None,
    labels: filters.Labels = None,
    modes: filters.Modes = None,
    since: filters.CreatedSince = None,
    until: filters.CreatedUntil = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="With filters: only say what would be retried.")] = False,
    current: _Current = False,
    new_keys: Annotated[
        bool, typer.Option("--new-keys", help="Give new idempotency keys to calls that may have taken effect.")
    ] = False,
    changed_writes: Annotated[
        str | None, typer.Option(metavar="keep|send", help="For a write that succeeded, but would now be different.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Also one that has been retried before.")] = False,
    as_json: AsJson = False,
) -> None:
    """Retry executions from where they failed: by id, or all failures that match. Each once, unless --again."""
    if ids and (dry_run or any(context.params[name] for name in _FILTERS)):
        raise BadInput("give ids or filters, not both; --dry-run goes with filters")
    options = Retry.read({"newKeys": new_keys, "changedWrites": changed_writes}).options

    async def one(retrier: Retrier, execution_id: int) -> dict[str, Json]:
        try:
            retry_id = await retrier.retry(
                execution_id, on_current_version=current, only_once=not again, options=options
            )
        except AlreadyRetried as already:
            raise Conflict(f"{already}; retry that one, or add --again") from None
        return {"retryId": str(retry_id)}

    async def matching(database: Database, settings: Settings, retrier: Retrier) -> None:
        only = await filters.of_executions(database, await calendar_of(database, settings.timezone), context.params)
        verdicts = await _plan_all(database, only, again)
        if not dry_run:
            verdicts = await _retry_all(retrier, verdicts, current, options)
        _report(verdicts, await workflow_names(database, (each.workflow_id for each in verdicts)), dry_run, as_json)

    if ids:
        sentence = "Retrying {id} as execution {retryId}."
        run_on_instance(lambda retrier: _for_each(ids, partial(one, retrier), sentence, as_json))
    else:
        run_on_instance(matching)


def fork(
    execution_id: filters.ExecutionId,
    node: Annotated[str, typer.Argument(help="The first node to run again.")],
    run: Annotated[int, typer.Option(min=0, help="Which of the node's runs, if it is in a loop.")] = 0,
    step: Annotated[str | None, typer.Option(help="In a function, the first step to run again.")] = None,
    current: _Current = False,
    as_json: AsJson = False,
) -> None:
    """Run an ended execution again from any node. Its calls get new idempotency keys, so they take effect again."""

    async def one(retrier: Retrier, execution_id: int) -> dict[str, Json]:
        return {"forkId": str(await retrier.fork(execution_id, node, run, step, on_current_version=current))}

    sentence = "Forked {id} as execution {forkId}."
    run_on_instance(lambda retrier: _for_each([execution_id], partial(one, retrier), sentence, as_json))


def cancel(ids: _SomeIds, as_json: AsJson = False) -> None:
    """Stop executions, and the sub-workflows that they wait for."""

    async def work(log: Log, executor: Executor) -> None:
        await _for_each(ids, partial(canceling.cancel, log, executor), "Asked {id} to stop.", as_json)

    run_on_instance(work)


def requeue(ids: _Ids = None, workflow: filters.Workflow = None, every: _All = False, as_json: AsJson = False) -> None:
    """Let dead letters go on from where they crashed."""

    async def one(log: Log, target: str) -> None:
        await dead_letters.requeue(log, execution_stream(target) if target.isdigit() else target)

    async def work(database: Database, log: Log) -> None:
        targets = await _dead_letters(database, ids, workflow, every, only_executions=False)
        await _for_each(targets, partial(one, log), "Requeued {id}.", as_json)

    run_on_instance(work)


def discard(ids: _Ids = None, workflow: filters.Workflow = None, every: _All = False, as_json: AsJson = False) -> None:
    """End dead letters as canceled."""

    async def work(database: Database, log: Log) -> None:
        targets = await _dead_letters(database, ids, workflow, every, only_executions=True)
        await _for_each(targets, partial(dead_letters.discard, log), "Discarded {id}.", as_json)

    run_on_instance(work)


def erase(ids: _SomeIds, as_json: AsJson = False) -> None:
    """Erase the data of executions that have ended, for good. The record that they ran stays."""

    async def one(log: Log, execution_id: int) -> dict[str, Json]:
        await erasure.erase(log, execution_id)
        related = await erasure.relatives_with_data(log.database, execution_id)
        if left := [each for each in related if int(each) not in ids]:
            print_note(f"These executions may hold copies of the data of {execution_id}: {' '.join(left)}")
        return {"related": left}

    run_on_instance(lambda log: _for_each(ids, partial(one, log), "Erased the data of {id}.", as_json))


async def _dead_letters(
    database: Database, ids: list[int] | None, workflow: str | None, every: bool, *, only_executions: bool
) -> list[str]:
    """Names an execution by its id, and any other task by its stream."""
    if [bool(ids), workflow is not None, every].count(True) != 1:
        raise BadInput("give ids, --workflow or --all")
    if ids:
        return [str(each) for each in ids]
    workflow_id = None if workflow is None else await filters.workflow_id(database, workflow)
    streams = await dead_letters.streams(database, workflow_id)
    if not streams:
        print_note("There are no dead letters.")
    return [execution_id_of(each) for each in streams if kind_of(each) == EXECUTION or not only_executions]


async def _for_each(
    targets: list[_Target], act: Callable[[_Target], Awaitable[dict[str, Json] | None]], sentence: str, as_json: bool
) -> None:
    """A target that is refused does not stop the rest, but makes the exit code 1."""
    outcomes: list[dict[str, Json]] = []
    for target in dict.fromkeys(targets):
        try:
            outcomes.append({"id": str(target), **(await act(target) or {})})
            if not as_json:
                print_text(sentence.format_map(outcomes[-1]))
        except (Refusal, InvalidWorkflow) as error:
            outcomes.append({"id": str(target), "error": str(error)})
            print_note(f"onceward: {error}")
    if as_json:
        print_json(outcomes)
    raise typer.Exit(1 if any("error" in each for each in outcomes) else 0)


async def _plan_all(database: Database, only: Filter, again: bool) -> list[bulk_retry.Verdict]:
    """Finds every match before any is retried. The oldest comes first."""
    planned, before = await bulk_retry.plan(database, only, again=again)
    while before:
        more, before = await bulk_retry.plan(database, only, before, again=again)
        planned += more
    return planned[::-1]


async def _retry_all(
    retrier: Retrier, planned: list[bulk_retry.Verdict], current: bool, options: RetryOptions
) -> list[bulk_retry.Verdict]:
    verdicts = []
    with progress_bar("Retrying", len(planned)) as reached:
        for each in planned:
            verdicts.append(await bulk_retry.carry_out(retrier, each, on_current_version=current, options=options))
            reached(len(verdicts))
    return verdicts


def _report(verdicts: Sequence[bulk_retry.Verdict], names: dict[str, str], dry_run: bool, as_json: bool) -> None:
    counts = Counter(each.outcome for each in verdicts)
    if as_json:
        print_json([each.described() for each in verdicts])
    elif verdicts:
        shown = sorted(verdicts, key=lambda each: (each.outcome != "refused", each.outcome == "skipped"))[:_MOST_ROWS]
        rows = ((v.id, names.get(v.workflow_id), _WORDS.get(v.outcome, v.outcome), v.retry_id, v.reason) for v in shown)
        print_table(["Id", "Workflow", "Outcome", "As", "Why"], rows)
        if len(verdicts) > len(shown):
            print_text(f"And {len(verdicts) - len(shown):,} more, which --json lists.")
        done = f"Would retry {counts['wouldRetry']:,}" if dry_run else f"Retried {counts['retried']:,}"
        print_text(f"{done}, skipped {counts['skipped']:,}, refused {counts['refused']:,}.")
        if any(each.outcome == "skipped" and each.retry_id for each in verdicts):
            print_note("Add --again to go on with those whose retries have failed.")
    else:
        print_note("No failure matches.")
    raise typer.Exit(1 if counts["refused"] else 0)
