"""Takes due tasks that no other instance is taking."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler.log import Log, Transaction, read_streams
from scheduler.writes import Entry, Event, Move, Write


class Claim(NamedTuple):
    stream: str
    epoch: int
    history: list[Event]
    asked_at: float  # by the monotonic clock; the lease began later


async def claim_due(log: Log, kind: str, state: str, *, limit: int, ahead: float, lease_seconds: float) -> list[Claim]:
    async with log.transaction() as transaction:
        due = await transaction.session.fetch("tasks.lock_due", kind, state, ahead, limit)
        if not due:
            return []
        writes = [Write(task["stream"], [], needs_task=True) for task in due]
        for write in writes:
            add_claim(write, lease_seconds)
        await transaction.append(*writes)
        return await read_claims(transaction, writes)


def add_claim(write: Write, lease_seconds: float) -> None:
    write.entries = [*write.entries, Entry("task.claimed")]
    write.move = Move("running", after=lease_seconds)


async def read_claims(transaction: Transaction, written: Sequence[Write]) -> list[Claim]:
    streams = [write.stream for write in written]
    histories = await read_streams(transaction.session, streams) if streams else {}
    return [Claim(stream, histories[stream][-1].epoch or 0, histories[stream], transaction.began) for stream in streams]
