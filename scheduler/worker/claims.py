"""Takes due tasks that no other instance is taking."""

import time
from collections.abc import Sequence

from msgspec import Struct

from scheduler.database import Database, Session
from scheduler.log import Log, by_stream
from scheduler.tasks import named_holder
from scheduler.worker.shares import Share
from scheduler.writes import Event


class Claim(Struct, frozen=True):
    stream: str
    epoch: int
    history: list[Event]
    asked_at: float  # by the monotonic clock; the lease began later
    holder: str


async def claim_shares(
    log: Log, kind: str, shares: Sequence[Share], *, free_bytes: int, ahead: float, lease_seconds: float
) -> list[Claim]:
    return await _ask(log.database, "tasks.claim_shares", kind, ahead, shares, free_bytes, log.instance, lease_seconds)


async def claim_suspect(log: Log, kind: str, *, ahead: float, lease_seconds: float) -> list[Claim]:
    return await _ask(log.database, "tasks.claim_suspect", kind, ahead, log.instance, lease_seconds)


async def claim_locked(session: Session, instance: str, streams: Sequence[str], lease_seconds: float) -> list[Claim]:
    """Claims tasks that the session's transaction has just written to, and so has locked."""
    return await _ask(session, "tasks.claim_locked", instance, streams, lease_seconds) if streams else []


async def _ask(source: Database | Session, query: str, *args: object) -> list[Claim]:
    asked_at = time.monotonic()
    histories = by_stream(await source.fetch(query, *args))
    return [
        Claim(stream, history[-1].epoch or 0, history, asked_at, named_holder(history) or history[0].subject or "")
        for stream, history in histories.items()
    ]
