"""The append-only log. Every event, and so every change to a task, goes through here."""

import itertools
import math
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Container, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext

from scheduler.blobs import Blobs
from scheduler.budget import Budget
from scheduler.clock import Moment
from scheduler.database import Database, Row, Session
from scheduler.errors import Refused
from scheduler.log import batch
from scheduler.log.actors import attributed, current_actor
from scheduler.log.commit_queue import CommitQueue
from scheduler.log.timed_commit import TimedCommit
from scheduler.wakeups import Wakeups
from scheduler.writes import DONE, Event, Write, kind_of

ADMISSION = "admission"  # the wake-up topic


class Transaction:
    """Appends that commit together with changes to other tables."""

    def __init__(self, session: Session, instance: str) -> None:
        self.session = session
        self.written: list[Write] = []
        self.wakeups: set[str] = set()  # topics to send after the commit
        self._instance = instance

    async def append(self, *writes: Write) -> None:
        """Writes all of them, or raises `Refused`."""
        if refusals := await batch.send(self.session, self._instance, [batch.Append(attributed(writes))]):
            raise refusals[0]
        self.written += writes

    async def append_each(self, writes: Sequence[Write]) -> dict[int, Refused]:
        """Writes each whose own conditions hold, and returns the refusals by position."""
        if not writes:
            return {}
        appends = [batch.Append([write]) for write in attributed(writes)]
        refusals = await batch.send(self.session, self._instance, appends)
        self.written += writes
        return refusals

    async def try_lock(self, writes: Sequence[Write]) -> set[str]:
        """Takes the locks that they need without waiting, and returns the streams of those that would have to."""
        locked = await batch.try_lock(self.session, [batch.Append([write]) for write in writes])
        return {writes[position].stream for position in locked}

    def skip_wakeups(self, streams: Container[str]) -> None:
        """Sends no wake-up for their writes, which have left nothing for another instance to do."""
        self.written = [write for write in self.written if write.stream not in streams]


class Log:
    def __init__(self, database: Database, wakeups: Wakeups, instance: str, blobs: Blobs | None = None) -> None:
        self.database = database
        self.blobs = blobs or Blobs(database)
        self.instance = instance
        self._wakeups = wakeups
        self._commit_queue = CommitQueue(database, instance)
        self._edits = Budget("connections for edits", database.pool_share, by_workflow=False)
        self.budgets = [self._commit_queue.budget, self._edits, self.blobs.budget]
        self._timed_commit = TimedCommit(database, instance)
        self._append_ids = itertools.count(secrets.randbits(62))

    async def append(
        self, *writes: Write, holder: str = "", retry_seconds: float = math.inf, on: Moment | None = None
    ) -> None:
        """Commits all of them, or raises `Refused`. Raises `Unavailable` once an outage outlasts `retry_seconds`.

        With `on`, neither happens before that moment, which should be near. `holder` is whose share of the commit
        queue it takes, if that is not the first write's subject.
        """
        holder = holder or writes[0].subject or ""
        lightened = await self.blobs.offload(attributed(writes), retry_seconds, holder)
        append = batch.Append(lightened, next(self._append_ids))
        try:
            if not (on and await self._timed_commit.commits(append, on)):
                await self._commit_queue.commit(append, holder, retry_seconds)
        except Refused:
            await self.blobs.abandon(append.writes)
            raise
        self._announce(writes)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """It keeps its connection while it waits for a lock, so those that people ask for get only part of the pool."""
        actor = current_actor()
        async with self._edits.holding(actor) if actor else nullcontext(), self.database.transaction() as session:
            transaction = Transaction(session, self.instance)
            yield transaction
        self._announce(transaction.written)
        for topic in transaction.wakeups:
            self._wakeups.send(topic)

    async def read(self, stream: str, after_seq: int = 0) -> list[Event]:
        rows = await self.database.fetch("log.read_stream", stream, after_seq)
        return await self.blobs.load([Event.of(row) for row in rows])

    async def read_some(self, stream: str, seqs: Sequence[int]) -> list[Event]:
        rows = await self.database.fetch("log.read_some", stream, seqs)
        return await self.blobs.load([Event.of(row) for row in rows])

    async def read_without_data(self, stream: str) -> list[Event]:
        return [Event.of(row) for row in await self.database.fetch("log.read_stream_without_data", stream)]

    def _announce(self, writes: Iterable[Write]) -> None:
        for write in writes:
            if write.move is None or write.move is DONE:
                continue
            match write.move.state:
                case "waiting" | "suspect":
                    self._wakeups.send(kind_of(write.stream))
                case "woken" | "recalled":
                    self._wakeups.send(kind_of(write.stream))
                    self._wakeups.send(write.stream)
                case "blocked" | "dead":
                    self._wakeups.send(ADMISSION)


async def read_streams(session: Session, streams: Sequence[str]) -> dict[str, list[Event]]:
    return by_stream(await session.fetch("log.read_streams", streams))


def by_stream(rows: Iterable[Row]) -> dict[str, list[Event]]:
    histories = defaultdict(list)
    for row in rows:
        histories[row["stream"]].append(Event.of(row))
    return histories


async def read_everything(session: Session) -> AsyncIterator[list[Event]]:
    """Each stream's history in turn. Needs a transaction."""
    history: list[Event] = []
    async for row in session.iterate("log.read_all_streams"):
        if history and history[0].stream != row["stream"]:
            yield history
            history = []
        history.append(Event.of(row))
    if history:
        yield history
