"""Takes the data out of executions that have ended: on request, or because their workflow does not save it."""

from datetime import timedelta
from typing import get_args

from app.platform.errors import Conflict, NotFound
from app.services.executions.journal import execution_stream
from engine.history.events import Ending
from scheduler.database import Database, Row
from scheduler.log import Log
from scheduler.log.actors import current_actor

GRACE = timedelta(seconds=20)  # for callers who wait on other instances to read their answer from the log

_POLL_SECONDS = 5.0
_BATCH = 500


async def erase(log: Log, execution_id: int) -> Row:
    """Returns what is left of it. Doing it again changes nothing."""
    async with log.database.transaction("retention.begin", slow=True) as session:
        row = await session.fetchrow("erasure.execution", execution_id)
        if row is None:
            raise NotFound(f"there is no execution {execution_id}")
        if (status := row["status"]) not in get_args(Ending):
            remedy = "discard" if status == "crashed" else "stop"
            raise Conflict(f'execution {execution_id} cannot be erased: its status is "{status}"; {remedy} it first')
        await session.execute("erasure.erase", log.instance, execution_stream(execution_id), current_actor())
        return await session.fetchrow("erasure.execution", execution_id) or row


async def erase_unsaved(log: Log) -> float:
    """One batch."""
    async with log.database.transaction("retention.begin", slow=True) as session:
        had_backlog = await session.fetchval("erasure.queue_backlog")
        erased = await session.fetchval("erasure.erase_due", log.instance, GRACE, _BATCH)
    return 0 if had_backlog or erased == _BATCH else _POLL_SECONDS


async def relatives_with_data(database: Database, execution_id: int) -> list[str]:
    """The executions that may hold copies of its data."""
    return [str(row["id"]) for row in await database.fetch("erasure.relatives_with_data", execution_id)]
