"""The buttons. Each leads back to a page, which says what was done."""

from litestar import post

from app.platform.errors import NotFound
from app.services.actions import canceling, dead_letters
from app.services.actions.retry import retry_options
from app.services.executions import erasure
from app.services.executions.journal import execution_stream
from app.web.api.executions import ExecutionId
from app.web.api.workflows import WorkflowId
from app.web.console.rendering import link
from app.web.console.views.story import RUN_TYPES
from app.web.console.visit import Page, ThisVisit, Visit, see_other


@post("/executions/{execution_id:int}/retry")
async def retry(visit: ThisVisit, execution_id: ExecutionId) -> Page:
    """Only a page that knew of an earlier retry, and so asked first, sends `again`."""
    current, again = bool(visit.text("current")), bool(visit.text("again"))
    options = retry_options(bool(visit.text("newKeys")), visit.text("changedWrites"))
    new_id = await visit.instance.retrier.retry(
        execution_id, on_current_version=current, only_once=not again, options=options
    )
    return _done(f"/executions/{new_id}", "retried")


@post("/executions/{execution_id:int}/fork")
async def fork(visit: ThisVisit, execution_id: ExecutionId) -> Page:
    """The form names an event, since a browser would change the line breaks in a node's name."""
    instance, seq = visit.instance, visit.number("event", 0, most=2**31 - 1)
    row = await instance.database.fetchrow("console.run_at", execution_stream(execution_id), seq, RUN_TYPES)
    if row is None:
        raise NotFound(f"execution {execution_id} has no event {seq} that is of a node")
    current = bool(visit.text("current"))
    new_id = await instance.retrier.fork(execution_id, row["node"], row["run"], on_current_version=current)
    return _done(f"/executions/{new_id}", "forked")


@post("/executions/{execution_id:int}/cancel")
async def cancel(visit: ThisVisit, execution_id: ExecutionId) -> Page:
    await canceling.cancel(visit.instance.log, visit.instance.executor, execution_id)
    return _done(f"/executions/{execution_id}", "canceled")


@post("/executions/{execution_id:int}/requeue")
async def requeue(visit: ThisVisit, execution_id: ExecutionId) -> Page:
    await dead_letters.requeue(visit.instance.log, execution_stream(execution_id))
    return _done(f"/executions/{execution_id}", "requeued")


@post("/executions/{execution_id:int}/discard")
async def discard(visit: ThisVisit, execution_id: ExecutionId) -> Page:
    await dead_letters.discard(visit.instance.log, execution_id)
    return _done(f"/executions/{execution_id}", "discarded")


@post("/executions/{execution_id:int}/erase")
async def erase(visit: ThisVisit, execution_id: ExecutionId) -> Page:
    await erasure.erase(visit.instance.log, execution_id)
    return _done(f"/executions/{execution_id}", "erased")


@post("/instances/requeue")
async def requeue_other(visit: ThisVisit) -> Page:
    await dead_letters.requeue(visit.instance.log, visit.storable_text("stream"))
    return _done("/instances", "requeued")


@post("/workflows/{workflow_id:str}/pause")
async def pause_workflow(visit: ThisVisit, workflow_id: WorkflowId) -> Page:
    await _set_paused(visit, workflow_id, True)
    return _done("/workflows", "workflow-paused")


@post("/workflows/{workflow_id:str}/resume")
async def resume_workflow(visit: ThisVisit, workflow_id: WorkflowId) -> Page:
    await _set_paused(visit, workflow_id, False)
    return _done("/workflows", "workflow-resumed")


@post("/schedules/{key:str}/pause")
async def pause_schedule(visit: ThisVisit, key: str) -> Page:
    await visit.instance.schedules.pause(key)
    return _done(f"/schedules/{key}", "schedule-paused")


@post("/schedules/{key:str}/resume")
async def resume_schedule(visit: ThisVisit, key: str) -> Page:
    await visit.instance.schedules.resume(key)
    return _done(f"/schedules/{key}", "schedule-resumed")


@post("/schedules/{key:str}/run")
async def run_now(visit: ThisVisit, key: str) -> Page:
    await visit.instance.schedules.run_now(key)
    return _done(f"/schedules/{key}", "run")


@post("/schedules/{key:str}/backfill")
async def backfill(visit: ThisVisit, key: str) -> Page:
    await visit.instance.schedules.backfill(key, {end: visit.time(end, visit.text("zone")) for end in ("from", "to")})
    return _done(f"/schedules/{key}", "backfilled")


async def _set_paused(visit: Visit, workflow_id: str, paused: bool) -> None:
    async with visit.instance.editor.edit() as edit:
        await edit.set_paused(workflow_id, paused)


def _done(path: str, what: str) -> Page:
    return see_other(link(path, done=what))


ROUTES = [
    *(retry, fork, cancel, requeue, discard, erase, requeue_other),
    *(pause_workflow, resume_workflow),
    *(pause_schedule, resume_schedule, run_now, backfill),
]
