"""Finds the instance that holds a client's stream, for the SSE transport, whose messages may reach any other.

Only small notes travel, among the wake-ups. Those may be lost, so a note is repeated until it is acknowledged. Any role
that can connect to the database may hear and send them, so they are encrypted under the session's id.
"""

import asyncio
import base64
import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from engine.model.values import Json
from scheduler.wakeups import Wakeups

_NOTE, _HEARD = "mcp-note:", "mcp-heard:"  # wake-up topics
_NONCE_BYTES = 12
_PATIENCE_SECONDS, _REPEAT_SECONDS = 5, 0.25
_REMEMBERED_NOTES = 10_000


class Session:
    """`place` is part of it, so the guards of one server never let a message through to the stream of another."""

    def __init__(self, place: str, session_id: str) -> None:
        key = hashlib.sha256(json.dumps([place, session_id]).encode()).digest()
        self.address, self._cipher = hashlib.sha256(key).hexdigest()[:32], AESGCM(key)

    def seal(self, note: Json) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        return base64.b64encode(nonce + self._cipher.encrypt(nonce, json.dumps(note).encode(), None)).decode()

    def open(self, text: str) -> Json:
        sealed = base64.b64decode(text)
        return json.loads(self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))


class Sessions:
    def __init__(self, wakeups: Wakeups) -> None:
        self._wakeups = wakeups
        self._held: dict[str, tuple[Session, Callable[[Json], None], deque[str]]] = {}
        self._unheard: dict[str, asyncio.Event] = {}
        wakeups.subscribe(self._on_wakeup)

    @contextmanager
    def holding(self, session: Session, take: Callable[[Json], None]) -> Iterator[None]:
        self._held[session.address] = session, take, deque(maxlen=_REMEMBERED_NOTES)
        try:
            yield
        finally:
            del self._held[session.address]

    async def tell(self, session: Session, note: Json) -> bool:
        """False if no instance holds its stream. The note None only asks that."""
        sealed = session.seal(note)
        topic, name = f"{_NOTE}{session.address}:{sealed}", _name_of(sealed)
        if session.address in self._held:
            return self._take(session.address, sealed)
        heard = self._unheard[name] = asyncio.Event()
        try:
            for _ in range(round(_PATIENCE_SECONDS / _REPEAT_SECONDS)):
                self._wakeups.send_bulky(topic)
                with suppress(TimeoutError):
                    return await asyncio.wait_for(heard.wait(), _REPEAT_SECONDS)
            return False
        finally:
            del self._unheard[name]

    def _on_wakeup(self, topic: str) -> None:
        if topic.startswith(_HEARD) and (heard := self._unheard.get(topic.removeprefix(_HEARD))):
            heard.set()
        elif topic.startswith(_NOTE):
            address, _, sealed = topic.removeprefix(_NOTE).partition(":")
            if address in self._held and self._take(address, sealed):
                self._wakeups.send(_HEARD + _name_of(sealed))

    def _take(self, address: str, sealed: str) -> bool:
        session, take, taken = self._held[address]
        try:
            note = session.open(sealed)
        except (InvalidTag, ValueError):
            return False
        if note is not None and (name := _name_of(sealed)) not in taken:
            taken.append(name)
            take(note)
        return True


def _name_of(sealed: str) -> str:
    """Its nonce."""
    return sealed[: _NONCE_BYTES * 4 // 3]
