"""The buttons. Each leads back to a page, which says what was done."""

from litestar import post
from litestar.di import NamedDependency

from app.platform.errors import NotFound
from app.platform.times import Calendar
from app.services.actions import canceling, dead_letters
from app.services.actions.retry import Retrier, Retry
from app.services.executions import erasure
from app.services.executions.executor import Executor
from app.services.executions.journal import execution_stream
from app.services.schedules.editing import Backfill, ScheduleEditor, backfill_in_words
from app.services.workflows.editing import Editor
from app.web.console.context import Context, Page, PageContext
from app.web.console.links import link
from app.web.console.notices import Notice
from app.web.console.views.lookups import outline
from app.web.console.views.progress import RUN_TYPES
from app.web.parameters import ExecutionId, WorkflowId
from engine.history.events import RetryOptions, StepFinished
from scheduler.database import Database
from scheduler.log import Log


@post("/executions/{execution_id:int}/retry")
async def retry(context: Context, retrier: NamedDependency[Retrier], execution_id: ExecutionId) -> Page:
    """The form sends `again` only after the user has confirmed that an earlier retry exists."""
    current, again = bool(context.text("current")), bool(context.text("again"))
    options = retry_options(context)
    new_id = await retrier.retry(execution_id, on_current_version=current, only_once=not again, options=options)
    return context.done(
        f"/executions/{new_id}", "This retry has begun at the node that failed, and sends the same idempotency keys."
    )


@post("/executions/{execution_id:int}/fork")
async def fork(
    context: Context, database: NamedDependency[Database], retrier: NamedDependency[Retrier], execution_id: ExecutionId
) -> Page:
    """The form names an event, since a browser would change the line breaks in a node's name."""
    seq = context.number("event", 0, most=2**31 - 1)
    row = await database.fetchrow("console.run_at", execution_stream(execution_id), seq, RUN_TYPES)
    if row is None:
        raise NotFound(f"execution {execution_id} has no event {seq} that is of a node")
    current = bool(context.text("current"))
    (event,) = await outline(database, execution_stream(execution_id), seq, seq)
    step = event.facts["key"] if event.type == StepFinished.TYPE else None
    new_id = await retrier.fork(execution_id, row["node"], row["run"], step, on_current_version=current)
    return context.done(f"/executions/{new_id}", "This fork has begun. Its calls have new idempotency keys.")


@post("/executions/{execution_id:int}/cancel")
async def cancel(
    context: Context, log: NamedDependency[Log], executor: NamedDependency[Executor], execution_id: ExecutionId
) -> Page:
    await canceling.cancel(log, executor, execution_id)
    return context.done(f"/executions/{execution_id}", "The execution has been told to stop.")


@post("/executions/{execution_id:int}/requeue")
async def requeue(context: Context, log: NamedDependency[Log], execution_id: ExecutionId) -> Page:
    await dead_letters.requeue(log, execution_stream(execution_id))
    return context.done(f"/executions/{execution_id}", "Requeued: it goes on from its log.")


@post("/executions/{execution_id:int}/discard")
async def discard(context: Context, log: NamedDependency[Log], execution_id: ExecutionId) -> Page:
    await dead_letters.discard(log, execution_id)
    return context.done(f"/executions/{execution_id}", "The dead letter is discarded.")


@post("/executions/{execution_id:int}/erase")
async def erase(context: Context, log: NamedDependency[Log], execution_id: ExecutionId) -> Page:
    await erasure.erase(log, execution_id)
    return context.done(
        f"/executions/{execution_id}", "The data is erased. Its retries and sub-workflows have their own copies."
    )


@post("/instances/requeue")
async def requeue_other(context: Context, log: NamedDependency[Log]) -> Page:
    await dead_letters.requeue(log, context.storable_text("stream"))
    return context.done("/instances", "Requeued: it goes on from its log.")


@post("/workflows/{workflow_id:str}/pause")
async def pause_workflow(context: Context, editor: NamedDependency[Editor], workflow_id: WorkflowId) -> Page:
    await _set_paused(editor, workflow_id, True)
    return context.done(
        _page_of(context, workflow_id), "The workflow is paused. Calls are still accepted, and their executions wait."
    )


@post("/workflows/{workflow_id:str}/resume")
async def resume_workflow(context: Context, editor: NamedDependency[Editor], workflow_id: WorkflowId) -> Page:
    await _set_paused(editor, workflow_id, False)
    return context.done(_page_of(context, workflow_id), "The workflow is resumed, and what waited now starts.")


@post("/schedules/{key:str}/pause")
async def pause_schedule(context: Context, schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    await schedules.pause(key)
    return context.done(f"/schedules/{key}", "The schedule is paused.")


@post("/schedules/{key:str}/resume")
async def resume_schedule(context: Context, schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    await schedules.resume(key)
    return context.done(f"/schedules/{key}", "The schedule is resumed.")


@post("/schedules/{key:str}/run")
async def run_now(context: Context, schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    await schedules.run_now(key)
    return context.done(f"/schedules/{key}", "An extra run is on its way.")


@post("/schedules/{key:str}/backfill")
async def backfill(context: Context, schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    calendar = Calendar(context.now, context.text("zone") or context.timezone)
    period = {"from": calendar.iso(context.text("from"), "from"), "to": calendar.last_of(context.text("to"), "to")}
    outcome = await schedules.backfill(key, Backfill.read({**period, "force": bool(context.text("force"))}))
    notice = Notice(backfill_in_words(outcome), is_refusal=not outcome["instants"])
    return context.lead_to(link(f"/schedules/{key}"), notice)


async def _set_paused(editor: Editor, workflow_id: str, paused: bool) -> None:
    async with editor.edit() as edit:
        await edit.set_paused(workflow_id, paused)


def _page_of(context: PageContext, workflow_id: str) -> str:
    return f"/workflows/{workflow_id}" if context.text("here") else "/workflows"


def retry_options(context: PageContext) -> RetryOptions:
    return Retry.read(
        {"newKeys": bool(context.text("newKeys")), "changedWrites": context.text("changedWrites")}
    ).options


ROUTES = [
    *(retry, fork, cancel, requeue, discard, erase, requeue_other),
    *(pause_workflow, resume_workflow),
    *(pause_schedule, resume_schedule, run_now, backfill),
]
