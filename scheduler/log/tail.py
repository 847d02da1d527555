"""Follows the log, or the part of it that passes a filter, without missing an event.

Ids are handed out before commit, so `id > last` would skip a slow writer's events. A cursor compares snapshots
instead: a batch is what one snapshot sees and the one before it did not. A slow writer delays only its own events.
"""

import base64
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Annotated, NamedTuple, Self

import asyncpg
from pydantic import AwareDatetime, Field, TypeAdapter

from scheduler.database import Database, Session
from scheduler.writes import Event

_Snapshot = Annotated[str, Field(pattern=r"^[0-9]+:[0-9]+:[0-9,]*$")]
_Id = Annotated[int, Field(ge=0, lt=2**62)]


class InvalidCursor(ValueError):
    """This is not a cursor that the log gave out."""


class ExpiredCursor(Exception):
    """The database has been restored since the cursor was given out."""


class Filter(NamedTuple):
    """An event passes if it meets every condition that is given."""

    stream: str | None = None
    subject: str | None = None
    schedule_id: str | None = None
    types: Sequence[str] = ()  # any of these; `*` stands for any text
    since: datetime | None = None
    until: datetime | None = None  # not included


EVERYTHING = Filter()


class Position(NamedTuple):
    """A place in a batch. It does not depend on the filter."""

    era: str
    seen: _Snapshot | None  # all that it sees lies before the batch
    reading: _Snapshot  # all that it does not see lies after the batch
    taken_at: AwareDatetime  # of `reading`
    after_id: _Id
    last_id: _Id  # the greatest that `reading` sees

    @property
    def cursor(self) -> str:
        return base64.urlsafe_b64encode(_POSITION.dump_json(self)).decode().rstrip("=")

    @classmethod
    def of(cls, cursor: str) -> Self:
        try:
            return cls(*_POSITION.validate_json(base64.urlsafe_b64decode(cursor + "==")))
        except ValueError:
            raise InvalidCursor from None

    def at_end(self) -> Self:
        return self._replace(seen=None, after_id=self.last_id)


_POSITION = TypeAdapter(Position)


class Page(NamedTuple):
    events: list[Event]
    positions: list[Position]  # just after each event
    end: Position


async def read_after(database: Database, cursor: str | None, limit: int, only: Filter = EVERYTHING) -> Page:
    """Each stream's events come in order. A page is short only when the reader has caught up."""
    async with _in_era(database) as (session, era):
        if cursor is None:
            return await _read_batch(session, await _present(session, era), limit, only)
        position = await _checked(session, era, Position.of(cursor))
        rest = await _read_batch(session, position, limit, only)
        if len(rest.events) == limit:
            return rest
        more = await _read_batch(session, await _next_batch(session, position), limit - len(rest.events), only)
        return Page(rest.events + more.events, rest.positions + more.positions, more.end)


async def before_last(database: Database, count: int, only: Filter = EVERYTHING) -> str:
    """The cursor that gives the last `count` events and all that follow. With none, it starts from now."""
    async with _in_era(database) as (session, era):
        position = await _present(session, era)
        if count == 0:
            return position.at_end().cursor
        after_id = await session.fetchval("tail.before_last", _search(only, position), position.last_id, count)
        return position._replace(after_id=after_id).cursor


@asynccontextmanager
async def _in_era(database: Database) -> AsyncIterator[tuple[Session, str]]:
    async with database.session() as session:
        (era,) = await session.fetch("tail.era")
        if not era["is_current"]:  # restored beneath a running instance
            await session.execute("tail.renew_era")
            (era,) = await session.fetch("tail.era")
        try:
            yield session, era["name"]
        except asyncpg.InvalidTextRepresentationError:  # of a snapshot
            raise InvalidCursor from None


async def _checked(session: Session, era: str, position: Position) -> Position:
    claims = position.reading, position.last_id, position.taken_at
    if position.era != era or await session.fetchval("tail.is_from_another_past", *claims):
        raise ExpiredCursor
    return position


async def _present(session: Session, era: str) -> Position:
    (now,) = await session.fetch("tail.present")
    return Position(era, None, now["snapshot"], now["at"], 0, now["last_id"])


async def _next_batch(session: Session, previous: Position) -> Position:
    present = await _present(session, previous.era)
    after_id = await session.fetchval("tail.before_unseen", previous.reading, previous.last_id)
    return present._replace(seen=previous.reading, after_id=after_id)


async def _read_batch(session: Session, position: Position, limit: int, only: Filter) -> Page:
    if position.after_id >= position.last_id:
        return Page([], [], position.at_end())
    rows = await session.fetch("tail.read", _search(only, position), position.after_id, position.last_id, limit)
    positions = [position._replace(after_id=row["id"]) for row in rows]
    return Page([Event.of(row) for row in rows], positions, positions[-1] if len(rows) == limit else position.at_end())


def _search(only: Filter, position: Position) -> dict[str, object]:
    """As the type `onceward.search`."""
    patterns = [each.replace("_", r"\_").replace("*", "%") for each in only.types]
    return {**only._asdict(), "types": patterns or None, "seen": position.seen, "reading": position.reading}
