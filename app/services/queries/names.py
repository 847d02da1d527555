"""Looks up the names of workflows and schedules by their ids."""

from collections.abc import Iterable

from scheduler.database import Database


async def workflow_names(database: Database, ids: Iterable[str | None]) -> dict[str, str]:
    return await _names(database, "overview.workflow_names", ids)


async def schedule_names(database: Database, ids: Iterable[str | None]) -> dict[str, str]:
    return await _names(database, "overview.schedule_names", ids)


async def _names(database: Database, query: str, ids: Iterable[str | None]) -> dict[str, str]:
    rows = await database.fetch(query, list(set(filter(None, ids))))
    return {row["id"]: row["name"][:200] or row["id"] for row in rows}
