"""Brings a dead letter back, or ends it. Neither reads its data."""

from app.platform.errors import Conflict, NotFound
from app.services.executions.discarding import discarding, is_dead
from app.services.executions.executor import PATIENCE_SECONDS
from app.services.executions.journal import EXECUTION, execution_id_of, execution_stream
from scheduler.admission import terms
from scheduler.database import Database
from scheduler.errors import Behind, Stale
from scheduler.log import Log
from scheduler.tasks import REQUEUED
from scheduler.writes import Entry, Event, Write, kind_of


async def streams(database: Database, workflow_id: str | None = None) -> list[str]:
    """With no workflow, also those of listeners."""
    return [row["stream"] for row in await database.fetch("actions.dead_letters", workflow_id)]


async def requeue(log: Log, stream: str) -> None:
    """It goes on from its log with a clean record. A parent that was told of its death is not told again."""
    await _append(log, terms.requeue(await _dead(log, stream), Entry(REQUEUED, progress=True)))


async def discard(log: Log, execution_id: int | str) -> None:
    """It ends as canceled, and retention takes it in time."""
    await _append(log, *discarding(await _dead(log, execution_stream(execution_id))))


async def _dead(log: Log, stream: str) -> list[Event]:
    history = await log.read_without_data(stream)
    if not history:
        raise NotFound(f"there is no {_named(stream)}")
    if not is_dead(history):
        raise Conflict(f"{_named(stream)} is not a dead letter")
    return history


async def _append(log: Log, write: Write, *also: Write) -> None:
    try:
        await log.append(write, *also, retry_seconds=PATIENCE_SECONDS)
    except (Behind, Stale):
        raise Conflict(f"{_named(write.stream)} has just changed; look at it again") from None


def _named(stream: str) -> str:
    return f"execution {execution_id_of(stream)}" if kind_of(stream) == EXECUTION else stream
