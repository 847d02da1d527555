"""Cancels one execution, or all that belong to a workflow which is deleted."""

from contextlib import suppress

from app.platform.errors import Conflict
from app.services.actions import dead_letters
from app.services.executions.executor import Executor
from app.services.executions.journal import execution_id_of
from app.services.queries.executions import find_execution
from app.services.workflows.editing import Editor
from scheduler.errors import Stale
from scheduler.log import Log


async def cancel(log: Log, executor: Executor, execution_id: int) -> None:
    """A worker acts on it shortly. A dead letter is discarded at once."""
    if (await find_execution(log.database, execution_id))["status"] == "crashed":
        return await dead_letters.discard(log, execution_id)
    try:
        await executor.cancel(execution_id)
    except Stale:
        raise Conflict(f"execution {execution_id} has already ended") from None


async def delete_workflow(log: Log, editor: Editor, executor: Executor, workflow_id: str) -> None:
    async with editor.edit() as edit:
        await edit.delete(workflow_id)
    await executor.cancel_all_of(workflow_id)
    for stream in await dead_letters.streams(log.database, workflow_id):
        with suppress(Conflict):
            await dead_letters.discard(log, execution_id_of(stream))
    # Last, or what a pause holds back would start before it is cancelled.
    await log.database.fetch("actions.drop_gate_of_deleted_workflow", workflow_id)
