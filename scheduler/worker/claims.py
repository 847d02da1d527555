"""Takes due tasks that no other instance is taking."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from scheduler.log import Log, Transaction, by_stream, read_streams
from scheduler.writes import Entry, Event, Move, Write


class Claim(NamedTuple):
    stream: str
    epoch: int
    history: list[Event]
    asked_at: float  # by the monotonic clock; the lease began later


async def claim_due(log: Log, kind: str, state: str, *, limit: int, ahead: float, lease_seconds: float) -> list[Claim]:
    asked_at = time.monotonic()
    rows = await log.database.fetch("tasks.claim_due", kind, state, ahead, limit, log.instance, lease_seconds)
    return [_claim_of(history, asked_at) for history in by_stream(rows).values()]


def add_claim(write: Write, lease_seconds: float) -> None:
    """What `onceward.claim` writes, for a task that is claimed in the commit that admits it."""
    write.entries = [*write.entries, Entry("task.claimed")]
    write.move = Move("running", after=lease_seconds)


async def read_claims(transaction: Transaction, written: Sequence[Write]) -> list[Claim]:
    streams = [write.stream for write in written]
    histories = await read_streams(transaction.session, streams) if streams else {}
    return [_claim_of(histories[stream], transaction.began) for stream in streams]


def _claim_of(history: list[Event], asked_at: float) -> Claim:
    return Claim(history[-1].stream, history[-1].epoch or 0, history, asked_at)
