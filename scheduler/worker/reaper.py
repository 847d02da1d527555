"""Takes tasks back from owners that stopped renewing their lease, and decides what a crash costs a task."""

import time
from collections.abc import Awaitable, Callable, Container, Sequence
from contextlib import suppress
from typing import TypeAlias

from scheduler import metrics
from scheduler.database import Database, Row, Session
from scheduler.errors import Stale
from scheduler.log import Log
from scheduler.writes import READY, Entry, Move, Write

# Commits the write that makes a task a dead letter, together with whatever follows from that.
Bury: TypeAlias = Callable[[Write], Awaitable[None]]

SUSPECT_AFTER = 2
DEAD_AFTER = 5
FORGIVEN = 15  # crashes in a row that results make up for
RELEASED = Entry("task.released", progress=True)

_BATCH = 500
_POLL_SECONDS = 0.5
_FIRST_LOOK_SECONDS = 0.3  # a little more than a heartbeat takes to try again


def after_crash(event_type: str, crashes: int, in_a_row: int = 0, **facts: object) -> tuple[Entry, Move]:
    """`crashes` counts the claims since the task last got anywhere, and `in_a_row` those since one ended well."""
    if in_a_row > FORGIVEN:
        facts["in_a_row"] = in_a_row
    facts["crashes"] = crashes = max(crashes, in_a_row - FORGIVEN)
    if crashes >= DEAD_AFTER:
        return Entry("task.dead", {"cause": event_type, **facts}), Move("dead")
    if crashes >= SUSPECT_AFTER:
        return Entry(event_type, facts), Move("suspect", after=2 ** (crashes - SUSPECT_AFTER))
    return Entry(event_type, facts), READY


async def count_crashes(source: Database | Session, streams: Sequence[str], strict: bool) -> dict[str, tuple[int, int]]:
    """The counts that `after_crash` takes. Unless `strict`, a result makes up for any number of crashes."""
    rows = await source.fetch("tasks.count_crashes", streams)
    return {row["stream"]: (row["fruitless"], row["in_a_row"] if strict else 0) for row in rows}


class Reaper:
    def __init__(
        self, log: Log, kind: str, lease_seconds: float, in_hand: Container[str], bury: Bury, *, strict: bool
    ) -> None:
        """`in_hand` holds the streams that this instance is working on."""
        self._log = log
        self._kind = kind
        self._lease_seconds = lease_seconds
        self._in_hand = in_hand
        self._bury = bury
        self._strict = strict
        self._takeovers = metrics.takeovers.labels(kind)  # from zero, so that the first one shows
        self._looked_at: float | None = None
        self._not_before = 0.0

    async def one_pass(self) -> float:
        ending = await self._log.database.fetch(
            "tasks.leases_ending", self._kind, self._log.instance, self._lease_seconds / 3, _BATCH
        )
        self._note_contact()
        await self._release_mislaid(ending)
        pause = min(_POLL_SECONDS, self._lease_seconds / 8)
        if not any(task["expired"] for task in ending):
            return pause
        if (held_off := self._not_before - time.monotonic()) > 0:
            return min(pause, held_off)
        return 0 if await self.reap() else pause

    async def reap(self) -> bool:
        """Whether there was anything to take back."""
        async with self._log.transaction() as transaction:
            expired = await transaction.session.fetch("tasks.lock_due", self._kind, "running", 0, _BATCH)
            if not expired:
                return False
            crashes = await count_crashes(transaction.session, [task["stream"] for task in expired], self._strict)
            writes: list[Write] = []
            dead: list[Write] = []
            for task in expired:
                entry, move = after_crash("task.expired", *crashes[task["stream"]], owner=task["owner"])
                write = Write(task["stream"], [entry], move, needs_task=True, epoch=task["epoch"])
                (dead if move.state == "dead" else writes).append(write)
            await transaction.append_each(writes)
        self._takeovers.inc(len(writes))
        for write in dead:  # once the locks are gone, since it may write to other tasks
            with suppress(Stale):
                await self._bury(write)
        return True

    def _note_contact(self) -> None:
        """Whatever kept this instance from the database may have kept the owners from it too, so they go first.

        A gap of less than half a lease has cost no live owner anything.
        """
        now = time.monotonic()
        if self._looked_at is None:
            self._not_before = now + _FIRST_LOOK_SECONDS
        elif now - self._looked_at >= self._lease_seconds / 2:
            self._not_before = now + self._lease_seconds / 2 + 1
        self._looked_at = now

    async def _release_mislaid(self, ending: Sequence[Row]) -> None:
        """A claim whose answer was lost leaves a task here that nothing works on. That is no crash."""
        mislaid = [task for task in ending if task["mine"] and task["stream"] not in self._in_hand]
        if mislaid:
            async with self._log.transaction() as transaction:
                await transaction.append_each(
                    [Write(task["stream"], [RELEASED], READY, needs_task=True, epoch=task["epoch"]) for task in mislaid]
                )
