"""Sends messages, and runs their tasks, which only wake waiters. It is the waiter that takes a message."""

import asyncio
import functools
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple
from weakref import WeakValueDictionary

from app.platform.errors import BadInput
from app.services.compatibility import deferring_unknown_events
from app.services.messages.streams import EXPIRED, MESSAGE, OFFERED, message_id_of, sending
from engine.history.events import MessageArrived
from engine.model.errors import NodeError
from engine.model.messages import Message
from engine.model.values import Json
from scheduler.database import retry_on_outage
from scheduler.errors import Duplicate, Stale
from scheduler.log import Log
from scheduler.wakeups import Wakeups
from scheduler.worker import Worker
from scheduler.worker.lease import Lease
from scheduler.writes import DONE, Entry, Event, Move, Write

_SLOTS = 100
_MEMORY = 32 * 2**20
_PATIENCE_SECONDS = 1.0  # for a sender, in an outage
_MOST_DOUBLINGS = 6


class Sent(NamedTuple):
    message_id: str
    is_new: bool


class Courier:
    def __init__(
        self, log: Log, wakeups: Wakeups, lifetime: timedelta, lease_seconds: float, *, default_queue: bool
    ) -> None:
        self._log = log
        self._lifetime = lifetime
        self._turns = WeakValueDictionary[str, asyncio.Lock]()  # by mailbox, or a burst would race for one waiter
        self.worker = Worker(
            log,
            wakeups,
            MESSAGE,
            deferring_unknown_events(self._resume),
            slots=_SLOTS,
            memory=_MEMORY,
            default_queue=default_queue,
            lease_seconds=lease_seconds,
        )

    async def send(self, name: str, key: str, data: Json, idempotency_key: str = "") -> Sent:
        """Returns once it is in the log. Raises `BadInput`."""
        try:
            message = Message.of(name, key, data)
        except NodeError as error:
            raise BadInput(str(error)) from None
        message_id = await self._log.database.fetchval("messages.next_id")
        write = sending(message_id, message, idempotency_key=idempotency_key)
        offer = functools.partial(self._offer, message.mailbox.digest, 0, self._lifetime)
        try:
            await self.worker.open(write, offer, functools.partial(self._log.append, retry_seconds=_PATIENCE_SECONDS))
        except Duplicate as duplicate:
            return Sent(message_id_of(duplicate.original_stream), is_new=False)
        return Sent(str(message_id), is_new=True)

    async def _resume(self, lease: Lease, history: list[Event]) -> None:
        sent, claimed = history[0], history[-1]
        mailbox, time_left = sent.facts["mailbox"], sent.at + self._lifetime - claimed.at
        if time_left > timedelta(0):
            await self._offer(mailbox, sum(event.type == OFFERED for event in history), time_left, lease)
        else:
            await _end_claim(lease, Entry(EXPIRED, {"mailbox": mailbox}), DONE)

    async def _offer(self, mailbox: str, offers: int, time_left: timedelta, lease: Lease) -> None:
        """A woken waiter may never come, so the message looks again after a pause, and then wakes twice as many.

        If it finds none it can rest until it expires, because whoever begins to wait later looks for itself.
        """
        woken, factor = 0, 2 ** min(offers, _MOST_DOUBLINGS)
        async with self._turns.setdefault(mailbox, asyncio.Lock()):
            while woken < factor and await self._wake_oldest(mailbox, int(message_id_of(lease.stream))):
                woken += 1
        pause = min(factor, time_left.total_seconds()) if woken else time_left.total_seconds()
        await _end_claim(lease, Entry(OFFERED, {"woken": woken}, progress=True), Move("waiting", after=pause))

    async def _wake_oldest(self, mailbox: str, message_id: int) -> bool:
        """False if nobody waits, or the message has been taken."""
        look, after = functools.partial(self._log.database.fetchrow, "messages.next_waiter", mailbox, message_id), 0
        while waiter := await retry_on_outage(functools.partial(look, after)):
            stream, step, after = waiter
            facts, _ = MessageArrived(mailbox, step).encode()
            with suppress(Duplicate, Stale):  # another message has just woken it, or it has ended
                await self._log.append(Write.signal(stream, Entry(MessageArrived.TYPE, facts), f"arrived:{after}"))
                return True
        return False


async def _end_claim(lease: Lease, entry: Entry, move: Move) -> None:
    """Losing the task is the usual course: a receiver has taken the message."""
    try:
        await lease.end_claim(entry, move)
    except Stale:
        lease.held = False
