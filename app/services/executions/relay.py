"""Carries the pieces of a live stream to the instance on which its caller waits, among the wake-ups.

Every instance hears those, and so may any role that can connect to the database. So pieces are encrypted, under a key
that ends with the execution's data.
"""

import asyncio
import base64
import os
import struct
from dataclasses import dataclass, field

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from engine.history.derived import stream_key
from engine.history.live import MOST_HELD_BYTES, Piece
from engine.history.state import Execution
from scheduler.wakeups import Wakeups

STREAMED = "streamed:"  # with an execution's id, a colon and a sealed piece, a wake-up topic

# Sending costs a commit. A stream's first few pieces go at once, and later ones are merged.
_BURST = 5
_MERGE_SECONDS = 0.1
_PIECE_BYTES = 5000  # sealed, it fits a message
_NONCE_BYTES = 12
_HEADER = struct.Struct("!IQQ")


@dataclass
class _Outbox:
    key: bytes
    allowance: int = _BURST
    first: Piece | None = None
    data: bytearray = field(default_factory=bytearray)  # from `first` on


class Relay:
    def __init__(self, wakeups: Wakeups) -> None:
        self._wakeups = wakeups
        self._outboxes: dict[str, _Outbox] = {}  # by execution

    def send(self, execution: Execution, call: str | None, piece: Piece) -> None:
        if (outbox := self._outboxes.get(execution.id)) is None:
            outbox = self._outboxes[execution.id] = _Outbox(b"")
            asyncio.get_running_loop().call_later(_MERGE_SECONDS, self._tick, execution.id)
        if piece.offset == 0 or outbox.first is None:  # what an earlier run left is in the log, or void
            outbox.key = stream_key(execution.id, execution.created.secret, call)
            outbox.first, outbox.data = piece, bytearray()
        if len(outbox.data) < MOST_HELD_BYTES:  # past that, the caller waits for the log
            outbox.data += piece.data[:MOST_HELD_BYTES]
        self._flush(execution.id, outbox)

    def _tick(self, execution_id: str) -> None:
        outbox = self._outboxes[execution_id]
        outbox.allowance += 1
        self._flush(execution_id, outbox)
        if outbox.allowance >= _BURST:
            del self._outboxes[execution_id]
        else:
            asyncio.get_running_loop().call_later(_MERGE_SECONDS, self._tick, execution_id)

    def _flush(self, execution_id: str, outbox: _Outbox) -> None:
        if outbox.allowance and (first := outbox.first):
            outbox.allowance, outbox.first = outbox.allowance - 1, None
            cipher = AESGCM(outbox.key)
            for start in range(0, len(outbox.data), _PIECE_BYTES):
                header, nonce = _HEADER.pack(first.chunk, first.run, first.offset + start), os.urandom(_NONCE_BYTES)
                sealed = nonce + cipher.encrypt(nonce, header + outbox.data[start : start + _PIECE_BYTES], None)
                self._wakeups.send_bulky(f"{STREAMED}{execution_id}:{base64.b64encode(sealed).decode()}")


def opened(text: str, key: bytes) -> Piece | None:
    """None if it is meant for another caller of the execution."""
    sealed = base64.b64decode(text)
    try:
        plain = AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except InvalidTag:
        return None
    chunk, run, offset = _HEADER.unpack_from(plain)
    return Piece(chunk, run, offset, plain[_HEADER.size :])
