"""Messages between instances that there is something to look at. Any may be lost: polling is the guarantee.

NOTIFY holds a server-wide lock through its commit, so wake-ups are merged and sent after the writes they announce.
LISTEN needs a session of its own, so behind a pooler they pass through the table onceward.hints instead. Instances
that read it announce this regularly, and those with a direct connection also write to it while they hear that.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from scheduler.database import Database
from scheduler.loops import Loop

_CHANNEL = "onceward"
_READS_TABLE = "reads-table"  # a topic
_MERGE_SECONDS = 0.002
_PING_SECONDS = 2.0
_READ_SECONDS = 0.025
_READER_GONE_SECONDS = 5 * _PING_SECONDS
_MESSAGE_BYTES = 7900  # Postgres allows 8,000
_MOST_BULKY = 500


class Wakeups:
    """A topic is a kind of task, a stream, or any other short word."""

    def __init__(self, database: Database, instance: str) -> None:
        self._database = database
        self._instance = instance
        self._listeners: list[Callable[[str], None]] = []
        self._unsent: set[str] = set()
        self._bulky: list[str] = []
        self._served: set[str] = set()
        self._table_wanted_until = -math.inf
        self._sender = Loop("wake-up sender", self._send_merged)
        self.loops = [self._sender, Loop("wake-up listener", self._listen)]

    def subscribe(self, listener: Callable[[str], None]) -> None:
        self._listeners.append(listener)

    def serve(self, topic: str, loop: Loop) -> None:
        """For work that any one instance can do. This one does it, so it does not wake the others for it."""
        self._served.add(topic)
        self.subscribe(lambda sent: loop.wake() if sent == topic else None)

    def send(self, topic: str) -> None:
        self._deliver(topic)
        if topic not in self._served:
            self._unsent.add(topic)
            self._sender.wake()

    def send_bulky(self, topic: str) -> None:
        """For a topic of some kilobytes. Those that reach the other instances do so in order."""
        if len(self._bulky) < _MOST_BULKY:
            self._bulky.append(topic)
            self._sender.wake()

    def _deliver(self, topic: str) -> None:
        for listener in self._listeners:
            listener(topic)

    async def _send_merged(self) -> float:
        topics, self._bulky, self._unsent = [*self._bulky, *self._unsent], [], set()
        if topics:
            messages = list(self._messages(topics))
            by_table = self._database.through_pooler or time.monotonic() < self._table_wanted_until
            query = "database.leave_hints" if by_table else "database.notify"
            await self._database.fetch(query, _CHANNEL, messages)
            await asyncio.sleep(_MERGE_SECONDS)
        return 3600

    def _messages(self, topics: Iterable[str]) -> Iterator[str]:
        message = self._instance
        for topic in topics:
            if len(message.encode()) + len(topic.encode()) > _MESSAGE_BYTES:
                yield message
                message = self._instance
            message += "\n" + topic
        yield message

    async def _listen(self) -> NoReturn:
        (hints,) = await self._database.fetch("database.hints_after", None)
        while self._database.through_pooler:
            self.send(_READS_TABLE)
            for _ in range(round(_PING_SECONDS / _READ_SECONDS)):
                await asyncio.sleep(_READ_SECONDS)
                (hints,) = await self._database.fetch("database.hints_after", hints["last_id"])
                for message in hints["messages"]:
                    self._receive(message)
        async with self._database.listening(_CHANNEL, self._receive) as session:
            while True:
                await asyncio.sleep(_PING_SECONDS)
                await session.fetchval("database.now")

    def _receive(self, message: str) -> None:
        sender, *topics = message.split("\n")
        if _READS_TABLE in topics:
            self._table_wanted_until = time.monotonic() + _READER_GONE_SECONDS
        if sender != self._instance:
            for topic in topics:
                self._deliver(topic)
