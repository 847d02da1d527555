"""Cancels one execution, or all that belong to a workflow which is deleted."""

from contextlib import suppress

from app.platform.errors import Conflict
from app.server.instance import Instance
from app.services.actions import dead_letters
from app.services.executions.journal import execution_id_of
from app.services.queries.executions import find_execution
from scheduler.errors import Stale


async def cancel(instance: Instance, execution_id: int) -> None:
    """A worker acts on it shortly. A dead letter is discarded at once."""
    if (await find_execution(instance.database, execution_id))["status"] == "crashed":
        return await dead_letters.discard(instance.log, execution_id)
    try:
        await instance.host.cancel(execution_id)
    except Stale:
        raise Conflict(f"execution {execution_id} has already ended") from None


async def delete_workflow(instance: Instance, workflow_id: str) -> None:
    async with instance.editor.edit() as edit:
        await edit.delete(workflow_id)
    await instance.host.cancel_all_of(workflow_id)
    for stream in await dead_letters.streams(instance.database, workflow_id):
        with suppress(Conflict):
            await dead_letters.discard(instance.log, execution_id_of(stream))
    # Last, or what a pause holds back would start before it is cancelled.
    await instance.database.fetch("actions.drop_gate_of_deleted_workflow", workflow_id)
