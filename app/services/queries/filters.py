"""Reads filters as people type them. Each refusal names the filter. An empty one is the same as none."""

import re
from collections.abc import Iterable
from datetime import datetime

from app.platform.errors import BadInput
from app.platform.fields import Fields, shown
from app.services.schedules.spec import KEY
from app.services.workflows.listing import WORKFLOW_ID
from scheduler.database import Database
from scheduler.schedules.model import ID_PREFIX

_LOST_PLUS = re.compile(r"(?<=\d) (?=\d\d:?\d\d$)(?<!-\d\d )")


def matching(name: str, text: str, pattern: re.Pattern[str], expected: str) -> str:
    if not pattern.fullmatch(text := text.strip()):
        raise BadInput(f"{name}: must be {expected}, not {shown(text)}")
    return text


def listed(texts: Iterable[str]) -> list[str]:
    """A filter that takes several values may be repeated, or list them with commas."""
    return [each for text in texts for each in text.split(",") if each.strip()]


def workflow_id(text: str | None) -> str | None:
    return matching("workflowId", text, WORKFLOW_ID, "a workflow's id") if text else None


async def schedule_id(database: Database, text: str | None) -> str | None:
    """From an id or a name. The id of a deleted schedule will do, since its events outlast it."""
    if not text:
        return None
    key = matching("scheduleId", text, KEY, "a schedule's id or name")
    found: str | None = key if key.startswith(ID_PREFIX) else await database.fetchval("search.schedule_named", key)
    if found is None:
        raise BadInput(f"scheduleId: there is no schedule {shown(key)}")
    return found


def period(
    since: str | None, until: str | None, names: tuple[str, str] = ("since", "until")
) -> tuple[datetime | None, datetime | None]:
    # In a query string, the + of an offset arrives as a space.
    given = {name: _LOST_PLUS.sub("+", text.strip()) for name, text in zip(names, (since, until), strict=True) if text}
    start, end = map(Fields(given, "", given).optional_time, names)
    if start and end and start > end:
        raise BadInput(f"{names[0]}: must not be later than {names[1]}")
    return start, end
