"""Sends many appends to the database in one statement."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter

import asyncpg
import msgspec.json
from msgspec import Struct

from scheduler.database import Session
from scheduler.errors import Behind, Duplicate, Locked, Outdated, Overlapping, Refused, Stale
from scheduler.writes import Statement, Write

_REFUSALS = {"stale": Stale, "behind": Behind, "outdated": Outdated}
_CONFLICTS = {"duplicate": Duplicate, "overlapping": Overlapping}  # these name another stream
_MAX_CHARACTERS = 16_000_000
_encode_facts = msgspec.json.Encoder().encode


class Append(Struct):
    """Writes that stand or fall together. With an `id`, sending it twice writes it once."""

    writes: Sequence[Write]
    id: int | None = None
    characters: int = 0  # of its data

    def __post_init__(self) -> None:
        for write in self.writes:
            for entry in write.entries:
                self.characters += len(entry.data)


class Packer:
    """Decides which appends can share one statement."""

    def __init__(self) -> None:
        self._names: set[str | None] = set()
        self._characters = 0

    @property
    def is_full(self) -> bool:
        return self._characters >= _MAX_CHARACTERS

    def add(self, append: Append) -> bool:
        """Returns whether it fits. One that shares a stream or a key with an earlier one must wait for its outcome."""
        if self.is_full:
            return False
        names: list[str | None] = []
        for write in append.writes:
            names += write.stream, write.dedup_key, write.alone_at
        if is_first := self._names.isdisjoint(names):
            self._characters += append.characters
        self._names.update(filter(None, names))
        return is_first


async def send(
    session: Session, instance: str, appends: Sequence[Append], lock_ms: int = 0, not_before: datetime | None = None
) -> dict[int, Refused]:
    """Returns the refusals by position. No two writes may share a stream, a dedup key or an `alone_at` gate.

    If any has a companion, the session must be a transaction. So must it with `not_before`, and commit no earlier.
    Raises `Locked` after waiting `lock_ms` for a lock, unless that is 0.
    """
    writes: list[dict[str, object]] = []
    entries: list[tuple[object, ...]] = []  # each an onceward.entry; there are many, and tuples encode faster
    companions: list[tuple[int, Statement]] = []
    for position, append in enumerate(appends):
        append_id = append.id
        for write in append.writes:
            writes.append(_write_fields(position, append_id, write))
            for place, entry in enumerate(write.entries, 1):
                facts = _encode_facts(entry.facts).decode()
                entries.append((len(writes), place, entry.type, entry.version, entry.progress, facts, entry.data))
            append_id = None  # finding the first write is enough to recognise a retry
            if write.companion:
                companions.append((position, write.companion))
    try:
        unwritten = await session.fetch("log.append", instance, writes, entries, not_before, lock_ms)
        skipped = {row["refused"] for row in unwritten}
        due = (companion for position, companion in companions if position not in skipped)
        for name, alike in groupby(due, attrgetter("name")):
            await session.execute_many(name, [each.arguments for each in alike])
    except asyncpg.LockNotAvailableError:
        raise Locked from None
    return {
        position: _CONFLICTS[verdict](other_stream) if verdict in _CONFLICTS else _REFUSALS[verdict]()
        for position, verdict, other_stream in unwritten
        if verdict != "replayed"
    }


async def try_lock(session: Session, appends: Sequence[Append]) -> set[int]:
    """The positions of those that would have to wait for a lock. In a transaction, the others keep theirs."""
    writes = [
        _write_fields(position, None, write) for position, append in enumerate(appends) for write in append.writes
    ]
    return set(await session.fetchval("log.try_lock_appends", writes))


def _write_fields(append: int, append_id: int | None, write: Write) -> dict[str, object]:
    """A value of the type onceward.write. A field that is left out is null."""
    fields: dict[str, object] = {
        "append": append,
        "append_id": append_id,
        "stream": write.stream,
        "needs_task": write.needs_task,
        "epoch": write.epoch,
        "after_seq": write.after_seq,
        "dedup_key": write.dedup_key,
        "alone_at": write.alone_at,
        "subject": write.subject,
        "schedule_id": write.schedule_id,
        "entry_count": len(write.entries),
    }
    if guard := write.guard:
        fields["guard"], fields["guard_seq"] = guard.stream, guard.seq
    if move := write.move:
        fields["task_state"], fields["task_at"], fields["task_in"] = move.state, move.at, move.after
    return fields
