"""A manual execution of a workflow's draft."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from app.platform.errors import BadInput, NotFound
from app.services.drafts.pins import pins_of
from app.services.executions.cause import Cause
from app.services.executions.executor import Executor
from app.services.executions.journal import execution_stream, replay
from app.services.workflows import listing
from app.services.workflows.catalog import Catalog, Published
from app.services.workflows.entry import chosen_trigger, first_outputs, is_trigger
from engine.history import events
from engine.history.state import Execution
from engine.history.trial import reusable_runs
from engine.model.errors import InvalidWorkflow, NodeError
from engine.model.values import Json, dump_json
from engine.model.workflow import Node, Workflow
from engine.run.check import problems_of
from scheduler.database import Database
from scheduler.log import Log


@dataclass(frozen=True)
class ManualOptions:
    trigger: str | None = None
    given: Json = None  # the trigger's input
    pin_data: Json = None  # in place of the draft's own
    until: str | None = None
    reuse: int | None = None  # an execution's id


class Draft(NamedTuple):
    workflow: Workflow
    document: Json


async def draft_of(database: Database, catalog: Catalog, workflow_id: str) -> Draft:
    row = await listing.find(database, workflow_id)
    return Draft(await catalog.version(str(row["draft_version_id"])), json.loads(row["draft"]))


async def earlier_execution(log: Log, catalog: Catalog, workflow_id: str, options: ManualOptions) -> Execution | None:
    if options.reuse is None:
        return None
    row = await log.database.fetchrow("search.execution", options.reuse)
    if row is None or row["workflow_id"] != workflow_id:
        raise NotFound(f"reuse: workflow {workflow_id} has no execution {options.reuse}")
    return await replay(catalog, await log.read(execution_stream(options.reuse)))


async def start_manual(
    log: Log,
    catalog: Catalog,
    executor: Executor,
    workflow_id: str,
    options: ManualOptions,
    now: datetime,
    timezone: str,
) -> tuple[str, str]:
    """The ids of the new execution, and of the version that it runs."""
    draft = await draft_of(log.database, catalog, workflow_id)
    cause = manual_cause(draft, options, await earlier_execution(log, catalog, workflow_id, options), now, timezone)
    execution_id = await executor.ids.next()
    await executor.start(execution_id, cause)
    return execution_id, draft.workflow.version_id


def manual_cause(
    draft: Draft, options: ManualOptions, earlier: Execution | None, now: datetime, timezone: str
) -> Cause:
    """The trigger's items are the first there is of: the input, its pin, those of the earlier execution."""
    workflow, trial = draft.workflow, trial_of(draft, options)
    began_at = earlier.created.node if earlier and earlier.created.node in workflow.nodes else None
    trigger = chosen_trigger(workflow.up_to(trial["until"]), options.trigger or began_at)
    if options.given is not None:
        trial["pinned"].pop(trigger.name, None)
    check_runnable(workflow, trigger, trial)
    if trigger.name in trial["pinned"]:
        outputs = [trial["pinned"][trigger.name]]
    elif options.given is None and earlier and began_at == trigger.name:
        outputs = earlier.created.outputs
    else:
        try:
            outputs = first_outputs(workflow, trigger, options.given, now, timezone)
        except NodeError as error:
            raise BadInput(f'node "{trigger.name}": {error}') from None
    if earlier:
        spares = reusable_runs(earlier, workflow.up_to(trial["until"]))
        trial["spares"] = {node: runs for node, runs in spares.items() if node != trial["until"]}
    return Cause(Published(workflow, None), "manual", trigger.name, outputs, trial=trial)


def trial_of(draft: Draft, options: ManualOptions) -> events.Trial:
    if options.until is not None and options.until not in draft.workflow.nodes:
        raise BadInput(f"until: the workflow has no node {dump_json(options.until)}")
    return {"until": options.until, "pinned": pins_of(draft.workflow, draft.document, options.pin_data), "spares": {}}


def check_runnable(workflow: Workflow, trigger: Node, trial: events.Trial) -> None:
    """Only what may run has to be able to, so a pin can stand in for a node that is not supported."""
    part = workflow.up_to(trial["until"])
    reached = {trigger.name, *part.downstream(trigger.name)}
    if trial["until"] is not None and trial["until"] not in reached:
        raise BadInput(f'until: node "{trigger.name}" does not lead to node "{trial["until"]}"')
    if workflow.settings.execution_order == "v0":  # a Merge starts the branches that lead to its other inputs
        reached |= {
            name for name, node in part.nodes.items() if part.downstream(name) & reached and not is_trigger(node)
        }
    if problems := list(problems_of(workflow, only=reached - trial["pinned"].keys())):
        raise InvalidWorkflow(problems)
