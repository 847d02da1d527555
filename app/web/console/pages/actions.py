"""The buttons. Each leads back to a page, which says what was done."""

from litestar import post
from litestar.di import NamedDependency

from app.platform.errors import NotFound
from app.services.actions import canceling, dead_letters
from app.services.actions.retry import Retrier, Retry
from app.services.executions import erasure
from app.services.executions.executor import Executor
from app.services.executions.journal import execution_stream
from app.services.schedules.editing import Backfill, ScheduleEditor
from app.services.workflows.editing import Editor
from app.web.console.context import Context, Page, see_other
from app.web.console.links import link
from app.web.console.views.lookups import outline
from app.web.console.views.progress import RUN_TYPES
from app.web.parameters import ExecutionId, WorkflowId
from engine.history.events import StepFinished
from scheduler.database import Database
from scheduler.log import Log


@post("/executions/{execution_id:int}/retry")
async def retry(context: Context, retrier: NamedDependency[Retrier], execution_id: ExecutionId) -> Page:
    """The form sends `again` only after the user has confirmed that an earlier retry exists."""
    current, again = bool(context.text("current")), bool(context.text("again"))
    asked = Retry.read({"newKeys": bool(context.text("newKeys")), "changedWrites": context.text("changedWrites")})
    new_id = await retrier.retry(execution_id, on_current_version=current, only_once=not again, options=asked.options)
    return _done(f"/executions/{new_id}", "retried")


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
    return _done(f"/executions/{new_id}", "forked")


@post("/executions/{execution_id:int}/cancel")
async def cancel(log: NamedDependency[Log], executor: NamedDependency[Executor], execution_id: ExecutionId) -> Page:
    await canceling.cancel(log, executor, execution_id)
    return _done(f"/executions/{execution_id}", "canceled")


@post("/executions/{execution_id:int}/requeue")
async def requeue(log: NamedDependency[Log], execution_id: ExecutionId) -> Page:
    await dead_letters.requeue(log, execution_stream(execution_id))
    return _done(f"/executions/{execution_id}", "requeued")


@post("/executions/{execution_id:int}/discard")
async def discard(log: NamedDependency[Log], execution_id: ExecutionId) -> Page:
    await dead_letters.discard(log, execution_id)
    return _done(f"/executions/{execution_id}", "discarded")


@post("/executions/{execution_id:int}/erase")
async def erase(log: NamedDependency[Log], execution_id: ExecutionId) -> Page:
    await erasure.erase(log, execution_id)
    return _done(f"/executions/{execution_id}", "erased")


@post("/instances/requeue")
async def requeue_other(context: Context, log: NamedDependency[Log]) -> Page:
    await dead_letters.requeue(log, context.storable_text("stream"))
    return _done("/instances", "requeued")


@post("/workflows/{workflow_id:str}/pause")
async def pause_workflow(editor: NamedDependency[Editor], workflow_id: WorkflowId) -> Page:
    await _set_paused(editor, workflow_id, True)
    return _done("/workflows", "workflow-paused")


@post("/workflows/{workflow_id:str}/resume")
async def resume_workflow(editor: NamedDependency[Editor], workflow_id: WorkflowId) -> Page:
    await _set_paused(editor, workflow_id, False)
    return _done("/workflows", "workflow-resumed")


@post("/schedules/{key:str}/pause")
async def pause_schedule(schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    await schedules.pause(key)
    return _done(f"/schedules/{key}", "schedule-paused")


@post("/schedules/{key:str}/resume")
async def resume_schedule(schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    await schedules.resume(key)
    return _done(f"/schedules/{key}", "schedule-resumed")


@post("/schedules/{key:str}/run")
async def run_now(schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    await schedules.run_now(key)
    return _done(f"/schedules/{key}", "run")


@post("/schedules/{key:str}/backfill")
async def backfill(context: Context, schedules: NamedDependency[ScheduleEditor], key: str) -> Page:
    period = {end: context.time(end, context.text("zone")) for end in ("from", "to")}
    await schedules.backfill(key, Backfill.read(period))
    return _done(f"/schedules/{key}", "backfilled")


async def _set_paused(editor: Editor, workflow_id: str, paused: bool) -> None:
    async with editor.edit() as edit:
        await edit.set_paused(workflow_id, paused)


def _done(path: str, what: str) -> Page:
    return see_other(link(path, done=what))


ROUTES = [
    *(retry, fork, cancel, requeue, discard, erase, requeue_other),
    *(pause_workflow, resume_workflow),
    *(pause_schedule, resume_schedule, run_now, backfill),
]
