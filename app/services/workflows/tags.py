"""Tags, by which workflows are found. They belong to the workflow, and not to one of its versions."""

import re
from collections.abc import Collection
from typing import Annotated

from asyncpg import UniqueViolationError
from pydantic import with_config
from typing_extensions import TypedDict

from app.platform.errors import Conflict, NotFound
from app.platform.fields import Input, TimeText, doc, matching, shown
from engine.model.values import Json
from scheduler.clock import format_instant
from scheduler.database import Database, Row, Session

_NAME = re.compile(r"[^\x00\ud800-\udfff]{1,100}")


class NewTag(Input, extra="ignore"):
    name: Annotated[str, matching(_NAME, "1 to 100 characters, without NUL"), doc("A name that no other tag has.")]


@with_config(extra="ignore")  # or it would differ inside a workflow, whose own setting it takes
class Tag(TypedDict):
    id: Annotated[str, doc("The tag's id.")]
    name: Annotated[str, doc("Its unique name.")]
    createdAt: Annotated[TimeText, doc("When it was created.")]
    updatedAt: Annotated[TimeText, doc("When it was last renamed.")]


def described(row: Row) -> Tag:
    created, updated = format_instant(row["created_at"]), format_instant(row["updated_at"])
    return {"id": row["id"], "name": row["name"], "createdAt": created, "updatedAt": updated}


async def find(database: Database, tag_id: str) -> Tag:
    return _found(await database.fetchrow("tags.find", tag_id), tag_id)


async def delete(database: Database, tag_id: str) -> Tag:
    return _found(await database.fetchrow("tags.delete", tag_id), tag_id)


async def save(database: Database, new: NewTag, tag_id: str = "") -> Tag:
    """Renames the tag, or without an id creates one."""
    query = ("tags.rename", tag_id) if tag_id else ("tags.create",)
    try:
        return _found(await database.fetchrow(*query, new.name), tag_id)
    except UniqueViolationError:
        raise Conflict(f"name: another tag is called {shown(new.name)}") from None


async def assign(session: Session, workflow_id: str, tag_ids: Collection[str]) -> None:
    known = [row["id"] for row in await session.fetch("tags.lock", list(tag_ids))]
    if unknown := set(tag_ids).difference(known):
        raise NotFound(f"there is no tag {shown(min(unknown))}")
    await session.execute("tags.assign", workflow_id, known)


async def follow_document(session: Session, workflow_id: str, before: Json, after: Json) -> None:
    """An export lists its tags. They are taken when that list changes, so saving undoes no other tagging."""
    if (names := _names_in(after)) != _names_in(before):
        await assign(session, workflow_id, [row["id"] for row in await session.fetch("tags.create_missing", names)])


def _names_in(document: Json) -> list[str]:
    listed = document.get("tags")
    names = [each.get("name") if isinstance(each, dict) else each for each in listed] if type(listed) is list else []
    return sorted({name.strip() for name in names if isinstance(name, str) and _NAME.fullmatch(name.strip())})


def _found(row: Row | None, tag_id: str) -> Tag:
    if row is None:
        raise NotFound(f"there is no tag {shown(tag_id)}")
    return described(row)
