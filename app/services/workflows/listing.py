"""Stored workflows as they are now, each with the documents of its draft and its published version."""

import re
from collections.abc import Sequence

from app.platform.errors import NotFound
from app.services.access import key_in_use
from scheduler.database import Database, Row, Session

WORKFLOW_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


async def search(
    database: Database,
    *,
    after: str = "",
    name: str | None = None,
    published: bool | None = None,
    tags: Sequence[str] = (),
    offset: int = 0,
    limit: int | None = None,
) -> list[Row]:
    """In the order of their ids, of those that the key may see. `name` is any part of one."""
    return await database.fetch(
        "workflows.list", None, after, name, published, limit, offset, key_in_use.get().workflows, tags
    )


async def look_up(source: Database | Session, workflow_id: str, *, published: bool | None = None) -> Row | None:
    if not WORKFLOW_ID.fullmatch(workflow_id):
        return None
    return await source.fetchrow("workflows.list", workflow_id, "", None, published, 1, 0, None, [])


async def find(source: Database | Session, workflow_id: str, *, published: bool | None = None) -> Row:
    row = await look_up(source, workflow_id, published=published)
    if row is None:
        raise NotFound(f"there is no {'published ' if published else ''}workflow {workflow_id}")
    return row
