"""Puts deferred tasks in their queues when their time has come. Every instance with a worker does."""

from scheduler.admission.tickets import JOINED
from scheduler.log import Log
from scheduler.writes import BLOCKED, Entry, Write

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 0.02
_BATCH = 200


async def queue_deferred(log: Log, kind: str) -> float:
    """One batch."""
    seconds: float | None = await log.database.fetchval("admission.seconds_until_deferred", kind)
    if seconds is None or seconds > 0:
        return min(seconds or _POLL_SECONDS, _POLL_SECONDS)
    async with log.transaction() as transaction:
        due = await transaction.session.fetch("admission.lock_deferred", kind, _BATCH)
        await transaction.append_each(
            [
                Write(stream, [Entry(JOINED, {"gate": gate, "key": key})], BLOCKED, needs_task=True)
                for stream, gate, key in due
            ]
        )
    return 0 if due else _RETRY_SECONDS  # another instance has them locked
