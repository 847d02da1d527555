"""Text that a node streams while it runs. The log gets it only with the node's end, as one chunk.

Until then it travels in pieces, which may be lost. A node may also run again from the top, and stream the same lines
or others. `Transcript` makes one orderly answer of all that.
"""

import re
from array import array
from collections import deque
from typing import NamedTuple

from engine.model.values import dump_json

MOST_HELD_BYTES = 256 * 1024
_TIMESTAMP = re.compile(rb'"timestamp":\d+')


class Piece(NamedTuple):
    chunk: int  # how many chunks of the answer come before its own
    run: int  # tells apart the times that its node was run from the top
    offset: int
    data: bytes


class Transcript:
    """What one caller has been sent. Less the lines that are retracted, it always ends up as what the log holds."""

    def __init__(self) -> None:
        self._chunk = 0
        self._sent = array("q")  # a hash of each line of this chunk that the caller has
        self._held: deque[Piece] = deque()
        self._held_bytes = 0
        self._begin(None)

    def hold(self, piece: Piece) -> bool:
        """False if the reader is too slow, who then gets the rest of that chunk from the log."""
        if self._held_bytes + len(piece.data) > MOST_HELD_BYTES:
            return False
        self._held.append(piece)
        self._held_bytes += len(piece.data)
        return True

    def read(self) -> bytes:
        """What may be sent of the pieces that it holds."""
        lines: list[bytes] = []
        while self._held and self._held[0].chunk <= self._chunk:
            piece = self._held.popleft()
            self._held_bytes -= len(piece.data)
            if piece.chunk == self._chunk:
                if piece.offset == 0:
                    self._begin(piece.run)
                if (piece.run, piece.offset) == (self._run, self._offset):
                    lines += self._follow(piece.data)
        return b"".join(lines)

    def settle(self, chunk: bytes) -> bytes:
        """What is left to send, now that the log has the whole chunk."""
        self._begin(None)
        rest = b"".join([*self._follow(chunk), self._retract(), self._unfinished]) if self._sent else chunk
        self._chunk += 1
        del self._sent[:]
        self._begin(None)
        return rest

    def _begin(self, run: int | None) -> None:
        self._run, self._offset, self._line, self._unfinished = run, 0, 0, b""

    def _follow(self, data: bytes) -> list[bytes]:
        self._offset += len(data)
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        new = []
        for line in lines:
            mark = hash(_TIMESTAMP.sub(b"", line))
            if self._line == len(self._sent) or self._sent[self._line] != mark:
                new += [self._retract(), line, b"\n"]
                self._sent.append(mark)
            self._line += 1
        return new

    def _retract(self) -> bytes:
        count = len(self._sent) - self._line
        del self._sent[self._line :]
        return f"{dump_json({'type': 'retract', 'lines': count})}\n".encode() if count else b""
