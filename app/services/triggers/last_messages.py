"""Remembers each topic's last message, so that a retained one starts one execution however often it is sent."""

import hashlib

from engine.context.triggers.listening import Publication
from scheduler.database import Database, retry_on_outage
from scheduler.writes import Statement

MAX_REMEMBERED = 100_000  # for each workflow, since there may be a topic for each order or device

_MESSAGES_PER_PRUNING = 10_000


class LastMessages:
    def __init__(self, database: Database, workflow_id: str) -> None:
        self._database = database
        self._workflow_id = workflow_id
        self._count = 0

    async def is_repeat(self, message: Publication) -> bool:
        key = self._key(message)
        return message.retained and bool(
            await retry_on_outage(lambda: self._database.fetch("triggers.recognise_retained", *key))
        )

    async def noting(self, message: Publication) -> Statement:
        """Evicts old entries if need be, and returns the statement to commit with the message's execution."""
        if self._count % _MESSAGES_PER_PRUNING == 0:
            await retry_on_outage(
                lambda: self._database.fetch("triggers.forget_messages", self._workflow_id, MAX_REMEMBERED)
            )
        self._count += 1
        return Statement("triggers.note_message", (*self._key(message), message.retained))

    def _key(self, message: Publication) -> tuple[str, bytes, bytes]:
        topic = f"{message.subscriber}\0{message.topic}".encode()
        return self._workflow_id, hashlib.sha256(topic).digest(), hashlib.sha256(topic + message.payload).digest()
