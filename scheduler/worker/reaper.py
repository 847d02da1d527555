"""Takes tasks back from owners that stopped renewing their lease, and decides what a crash costs a task."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Container, Sequence
from typing import TypeAlias

import structlog

from scheduler import metrics
from scheduler.database import Database, Row, Session
from scheduler.errors import Stale, Unavailable
from scheduler.log import Log
from scheduler.writes import READY, Entry, Move, Write

# Commits the write that makes a task a dead letter, together with whatever follows from that.
DeadLetter: TypeAlias = Callable[[Write], Awaitable[None]]

SUSPECT_AFTER = 2
DEAD_AFTER = 5
TOLERATED_WITH_PROGRESS = 15  # crashes in a row that do not count if the task makes progress between them
RELEASED = Entry("task.released", progress=True)

_BATCH = 500
_POLL_SECONDS = 0.5
_EXPIRY_PAUSES = (0, 0.5, 1.5)
_STARTUP_GRACE_SECONDS = 0.3  # a little more than a heartbeat takes to try again
_UNLOCKED_GRACE_SECONDS = 1.5  # from the last pass that found a task locked, until its owner must have renewed it
_DEAD_LETTER_SECONDS = 2

_logger = structlog.get_logger()


def after_crash(event_type: str, crashes: int, in_a_row: int = 0, **facts: object) -> tuple[Entry, Move]:
    """`crashes` counts the claims since the task last made progress, `in_a_row` those since one ended cleanly."""
    if in_a_row > TOLERATED_WITH_PROGRESS:
        facts["in_a_row"] = in_a_row
    facts["crashes"] = crashes = max(crashes, in_a_row - TOLERATED_WITH_PROGRESS)
    if crashes >= DEAD_AFTER:
        return Entry("task.dead", {"cause": event_type, **facts}), Move("dead")
    if crashes >= SUSPECT_AFTER:
        return Entry(event_type, facts), Move("suspect", after=2 ** (crashes - SUSPECT_AFTER))
    return Entry(event_type, facts), READY


async def count_crashes(source: Database | Session, streams: Sequence[str], strict: bool) -> dict[str, tuple[int, int]]:
    """The counts that `after_crash` takes. Unless `strict`, progress excuses any number of crashes."""
    rows = await source.fetch("tasks.count_crashes", streams)
    return {row["stream"]: (row["without_progress"], row["in_a_row"] if strict else 0) for row in rows}


async def expire_leases(database_url: str, owner: str, kinds: Sequence[str]) -> None:
    """Lets reapers take an owner's tasks now. The owner must be dead, since a live one trusts its leases.

    It looks more than once, because Postgres may still be running the owner's last statements.
    """
    for pause in _EXPIRY_PAUSES:
        await asyncio.sleep(pause)
        async with Database(database_url) as database:
            await database.fetch("tasks.expire_leases_of", owner, kinds)


class Reaper:
    def __init__(
        self,
        log: Log,
        kind: str,
        lease_seconds: float,
        active_streams: Container[str],
        dead_letter: DeadLetter,
        *,
        strict: bool,
    ) -> None:
        """`active_streams` holds the streams that this instance is working on."""
        self._log = log
        self._kind = kind
        self._lease_seconds = lease_seconds
        self._active_streams = active_streams
        self._dead_letter = dead_letter
        self._strict = strict
        self._takeovers = metrics.takeovers.labels(kind)  # from zero, so that the first one shows
        self._last_contact: float | None = None
        self._not_before = 0.0
        self._spared_until: dict[str, float] = {}  # by stream
        self._dying: dict[str, asyncio.Task[None]] = {}

    async def one_pass(self) -> float:
        ending = await self._log.database.fetch(
            "tasks.leases_ending", self._kind, self._log.instance, self._lease_seconds / 3, _BATCH
        )
        self._note_contact()
        await self._release_orphaned(ending)
        pause = min(_POLL_SECONDS, self._lease_seconds / 8)
        if not (expired := [task["stream"] for task in ending if task["expired"]]):
            return pause
        if (grace := self._not_before - time.monotonic()) > 0:
            return min(pause, grace)
        return 0 if await self.reap(expired) else pause

    async def reap(self, seen_expired: Sequence[str] = ()) -> bool:
        """Whether there was anything to take back."""
        async with self._log.transaction() as transaction:
            expired = await transaction.session.fetch("tasks.lock_due", self._kind, "running", 0, _BATCH)
            expired = self._without_spared(expired, seen_expired)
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
        if dead:  # once the locks are gone, since it may write to other tasks, and wait for theirs
            for write in dead:
                self._dying[write.stream] = asyncio.create_task(self._make_dead_letter(write))
            await asyncio.wait([self._dying[write.stream] for write in dead], timeout=_DEAD_LETTER_SECONDS)
        return True

    def _without_spared(self, lockable: Sequence[Row], seen_expired: Sequence[str]) -> list[Row]:
        """Nobody can renew the lease of a row that another transaction holds, so its owner gets time afterwards."""
        now = time.monotonic()
        self._spared_until = {stream: until for stream, until in self._spared_until.items() if until > now}
        if len(lockable) < _BATCH:
            locked = set(seen_expired) - {task["stream"] for task in lockable}
            self._spared_until |= dict.fromkeys(locked, now + _UNLOCKED_GRACE_SECONDS)
        spared = self._spared_until.keys() | self._dying.keys()
        return [task for task in lockable if task["stream"] not in spared]

    async def _make_dead_letter(self, write: Write) -> None:
        try:
            await self._dead_letter(write)
        except Stale:
            pass
        except Exception as error:  # a later pass tries again
            self._spared_until[write.stream] = time.monotonic() + _UNLOCKED_GRACE_SECONDS
            if not isinstance(error, Unavailable):
                metrics.pass_failures.inc()
                _logger.exception("a task could not be made a dead letter", stream=write.stream)
        finally:
            del self._dying[write.stream]

    def _note_contact(self) -> None:
        """After a gap in contact with the database, gives owners time to renew: they may have been cut off too.

        A gap of less than half a lease cannot have cost a live owner its lease.
        """
        now = time.monotonic()
        if self._last_contact is None:
            self._not_before = now + _STARTUP_GRACE_SECONDS
        elif now - self._last_contact >= self._lease_seconds / 2:
            self._not_before = now + self._lease_seconds / 2 + 1
        self._last_contact = now

    async def _release_orphaned(self, ending: Sequence[Row]) -> None:
        """A claim whose answer was lost leaves a task here that nothing works on. That is no crash."""
        orphaned = [task for task in ending if task["mine"] and task["stream"] not in self._active_streams]
        if orphaned:
            writes = [
                Write(task["stream"], [RELEASED], READY, needs_task=True, epoch=task["epoch"]) for task in orphaned
            ]
            async with self._log.transaction() as transaction:
                locked = await transaction.try_lock(writes)
                await transaction.append_each([write for write in writes if write.stream not in locked])
