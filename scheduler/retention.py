"""Removes old events in bounded batches: finished streams whole, and the past of streams that never finish."""

from datetime import timedelta
from typing import Literal

from scheduler.database import Database, Row

AgeClass = Literal["succeeded", "failed", "history"]

KEY_LIFETIME = timedelta(days=1)
REVISIT_AFTER = timedelta(hours=1)
POLL_SECONDS = 10.0

_BATCH = 1000
_BATCH_EVENTS = 20_000


async def sweep(database: Database, age_class: AgeClass, age: timedelta) -> float:
    """One batch. The position moves past streams that must stay, so that many of them do not hold up the rest."""
    async with database.transaction("retention.begin", slow=True) as session:
        position = await session.fetchrow("retention.lock_sweep", age_class)
        if position is None:  # another instance is at it
            return POLL_SECONDS
        found = await session.fetch("retention.next_batch", age_class, *position, age, KEY_LIFETIME, _BATCH)
        # The `seq` of a stream that never finishes says nothing about how many events it still has.
        batch = found if age_class == "history" else _within_budget(found)
        if batch:
            up_to = {row["stream"]: row["up_to"] for row in batch if row["up_to"]}
            await session.execute("retention.forget", list(up_to), list(up_to.values()))
            await session.execute("retention.advance", age_class, batch[-1]["at"], batch[-1]["id"])
        if len(found) == _BATCH or len(batch) < len(found):
            return 0
        # History needs no second look: an event that was kept as the last goes together with the next.
        if age_class != "history":
            await session.execute("retention.begin_again", age_class, REVISIT_AFTER)
    return POLL_SECONDS


def _within_budget(streams: list[Row]) -> list[Row]:
    events = 0
    for count, stream in enumerate(streams, 1):
        events += stream["up_to"]
        if events >= _BATCH_EVENTS:
            return streams[:count]
    return streams
