"""Cuts JSON text into pieces, so that a file which many events carry is one piece that they all name."""

import hashlib
import re
import string
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

# Any cut can be undone, so this need not understand JSON. It only has to find the same file each time.
_SHORTEST_FILE = 16384
_FILE_START = re.compile(rb'"[A-Za-z0-9+/=]{%d}' % _SHORTEST_FILE)
_BASE64 = f"{string.ascii_letters}{string.digits}+/=".encode()
_WINDOW = 2**20  # no other thread can run during one search
_GAP = b"\0"  # JSON text never holds it unescaped


def cut(text: str) -> list[tuple[str, bytes]]:
    """The text with gaps, and then what fills each gap, each with its digest."""
    parts = list(_split(text.encode()))
    return [(digest_of(piece), piece) for piece in (_GAP.join(parts[::2]), *parts[1::2])]


def _split(text: bytes) -> Iterator[bytes]:
    """What is before a file, the file with its quotes, and so on to what is after the last."""
    given = position = 0
    while position < len(text):
        if not (start := _FILE_START.search(text, position, position + _WINDOW + _SHORTEST_FILE)):
            position += _WINDOW
        elif (end := text.find(b'"', start.end())) < 0 or text[start.end() : end].translate(None, _BASE64):
            position = start.end()
        else:
            yield text[given : start.start()]
            yield text[start.start() : end + 1]
            given = position = end + 1
    yield text[given:]


def join(pieces: Sequence[bytes]) -> str:
    frame, *files = pieces
    return b"".join(chain.from_iterable(zip_longest(frame.split(_GAP), files, fillvalue=b""))).decode()


def digest_of(piece: bytes) -> str:
    return hashlib.sha256(piece).hexdigest()
