"""Small questions that several pages ask."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from app.services.access import key_in_use
from app.services.queries.events import starting_point
from scheduler.database import Database, Row
from scheduler.log import tail
from scheduler.writes import Event

BY_INDEX = "console.begin_by_index"
_MOST_CHOICES = 1000


async def by_index(database: Database, query: str, *args: object) -> list[Row]:
    async with database.transaction(BY_INDEX) as session:
        return await session.fetch(query, *args)


async def workflow_choices(database: Database) -> dict[str, str]:
    rows = await database.fetch("console.workflow_choices", _MOST_CHOICES, key_in_use.get().workflows)
    return {row["id"]: row["name"] for row in rows}


async def outcomes(database: Database, execution_ids: Iterable[int]) -> dict[int, Row]:
    """More than their statuses say: whether each timed out, was run again, or is a fork."""
    return {row["id"]: row for row in await by_index(database, "console.outcomes", list(execution_ids))}


async def outline(database: Database, stream: str, first: int, last: int) -> list[Event]:
    return [Event.of(row) for row in await database.fetch("console.outline", stream, first, last)]


async def last_events(
    database: Database, types: Sequence[str], count: int, since: datetime | None = None
) -> list[Event]:
    """Newest first. Leaving out the old ones afterwards costs less than searching the log for a period."""
    only = tail.Filter(types=types)
    page = await tail.read_after(database, await starting_point(database, count, only), count, only)
    return [event for event in reversed(page.events) if since is None or event.at >= since]
