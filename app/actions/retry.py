"""A retry or a fork is a new execution, seeded with node runs of an earlier one."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from app.actions import dead_letters
from app.errors import Conflict
from app.executions.cause import Cause
from app.executions.host import PATIENCE_SECONDS
from app.executions.journal import decode_all, execution_id_of, execution_stream, replay
from app.executions.summary import summary_of
from app.fields import shown
from app.instance import Instance
from app.queries.executions import find_execution
from app.workflows.catalog import Published
from engine.check import problems_of
from engine.errors import InvalidWorkflow
from engine.seeding import before_failure, before_run, seed_from
from engine.state import Execution, fold
from scheduler.database import Database
from scheduler.errors import Behind, Duplicate, Outdated, Stale
from scheduler.log import Log
from scheduler.writes import Event, Write

RETRIABLE = ("error", "canceled", "crashed")
ENDED = ("success", *RETRIABLE)
RETRIED = "retried:"  # with an execution's id, the dedup key of its first retry or fork


class AlreadyRetried(Conflict):
    def __init__(self, execution_id: int, retry_id: str) -> None:
        super().__init__(f"execution {execution_id} has been run again already, as execution {retry_id}")
        self.retry_id = retry_id


async def start_retry(
    instance: Instance, execution_id: int, *, on_current_version: bool = False, only_once: bool = False
) -> int:
    """From the node that failed, with the original's idempotency keys."""
    history = await _history(instance, execution_id, RETRIABLE, "retried")
    workflow = (await replay(instance.catalog, history[:1])).workflow
    earlier = fold(str(execution_id), workflow, before_failure(decode_all(history)))
    while True:
        with suppress(Outdated):
            return await _start(instance, history, await _cause(instance, earlier, on_current_version), only_once)


async def start_fork(
    instance: Instance, execution_id: int, node: str, run: int = 0, *, on_current_version: bool = False
) -> int:
    """From that run of that node, counted from 0. It is meant to do things again, so its idempotency keys are new."""
    history = await _history(instance, execution_id, ENDED, "forked")
    earlier = await _state_before(instance, history, node, run)
    while True:
        with suppress(Outdated):
            cause = await _cause(instance, earlier, on_current_version)
            cause = replace(cause, secret=None, retry_of=str(execution_id), seed=seed_from(earlier, forked_at=node))
            return await _start(instance, history, cause, only_once=False)


async def run_again_as(database: Database, execution_id: int) -> str | None:
    """The id of its first retry or fork."""
    stream = await database.fetchval("overview.stream_of_key", f"{RETRIED}{execution_id}")
    return execution_id_of(stream) if stream else None


async def _history(instance: Instance, execution_id: int, statuses: Sequence[str], done: str) -> list[Event]:
    status = (await find_execution(instance.database, execution_id))["status"]
    history = await instance.log.read(execution_stream(execution_id)) if status in statuses else []
    if not history or (status := summary_of(history).status) not in statuses:
        raise Conflict(f'execution {execution_id} cannot be {done}: its status is "{status}"')
    return history


async def _state_before(instance: Instance, history: list[Event], node: str, run: int) -> Execution:
    """A retry has only copies of the runs that it began with, so the state before one of those is its original's."""
    begun = await replay(instance.catalog, history[:1])
    events = decode_all(history)
    if (node, run) == (begun.created.node, 0):
        return begun
    if (before := before_run(events, node, run)) is not None:
        earlier = fold(begun.id, begun.workflow, before)
        if earlier.agenda.next and (earlier.agenda.next.node, len(earlier.runs_by_node.get(node, ()))) == (node, run):
            return earlier
    elif begun.created.retry_of and (original := await instance.log.read(execution_stream(begun.created.retry_of))):
        return await _state_before(instance, original, node, run)
    ran = ", ".join(map(shown, fold(begun.id, begun.workflow, events).runs_by_node))
    raise Conflict(f"execution {begun.id} has no run {run} of a node {shown(node)} of its own; it ran {ran}")


async def _cause(instance: Instance, earlier: Execution, on_current_version: bool) -> Cause:
    """The current version is the published one, or the draft if none is."""
    catalog, workflow = instance.catalog, earlier.workflow
    if (step := earlier.agenda.next) is None:
        raise Conflict(f"execution {earlier.id} has no node left to run")
    if on_current_version:
        workflow = await catalog.version(await instance.database.fetchval("workflows.current_version", workflow.id))
        if problems := list(problems_of(workflow)):
            raise InvalidWorkflow(problems)
        if step.node not in workflow.nodes:
            raise Conflict(f'the current version has no node "{step.node}", at which execution {earlier.id} stopped')
    created, published = earlier.created, await catalog.published(workflow.id)  # which says whether it is paused
    return Cause(
        published._replace(workflow=workflow) if published else Published(workflow, None),
        "manual" if created.trial else "retry",
        created.node,
        created.outputs,
        secret=created.secret,
        trial=created.trial,
        retry_of=earlier.id,
        seed=seed_from(earlier),
    )


async def _start(instance: Instance, history: list[Event], cause: Cause, only_once: bool) -> int:
    """A dead letter is discarded in the same commit, so that it cannot be requeued as well."""
    execution_id, new_id = summary_of(history).id, await instance.host.ids.next()
    also = dead_letters.discarding(history) if dead_letters.is_dead(history) else []
    commit = functools.partial(_commit, instance.log, also)
    try:
        try:
            await instance.host.start(new_id, replace(cause, dedup_key=f"{RETRIED}{execution_id}"), commit)
        except Duplicate as duplicate:
            if only_once:
                raise AlreadyRetried(execution_id, execution_id_of(duplicate.original_stream)) from None
            await instance.host.start(new_id, cause, commit)
    except (Behind, Stale):
        raise Conflict(f"execution {execution_id} has just changed; look at it again") from None
    return int(new_id)


async def _commit(log: Log, also: Sequence[Write], write: Write) -> None:
    await log.append(write, *also, patience=PATIENCE_SECONDS)
