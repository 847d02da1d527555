"""A message has a name, a key and data. Those with the same name and key share a mailbox."""

import hashlib
import re
from typing import NamedTuple, Self

from engine.model.conversion import shown
from engine.model.errors import NodeError
from engine.model.javascript import to_string
from engine.model.values import Json, pack_json

MAX_BYTES = 2**20  # of the key and the data; sql/schema/functions/send.sql states it too

_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}")


def key_text(given: Json) -> str | None:
    """A number is the same key as its text. None if it is neither."""
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        return None
    return str(given).strip() if isinstance(given, str | int) else to_string(given)


class Mailbox(NamedTuple):
    name: str
    key: str

    @classmethod
    def of(cls, name: str, key: Json) -> Self:
        """Raises NodeError."""
        if not _NAME.fullmatch(name := name.strip()):
            raise NodeError(f"a message's name must be 1 to 200 characters on one line, not {shown(name)}")
        if (text := key_text(key)) is None:
            raise NodeError(f"a message's key must be text or a number, not {shown(key)}")
        return cls(name, text)

    @property
    def digest(self) -> str:
        """A key is users' data, so only this stands where SQL can read it."""
        return hashlib.sha256(f"{self.name}\n{self.key}".encode(errors="surrogatepass")).hexdigest()[:32]


class Message(NamedTuple):
    mailbox: Mailbox
    data: Json

    @classmethod
    def of(cls, name: str, key: Json, data: Json) -> Self:
        """Raises NodeError."""
        mailbox = Mailbox.of(name, key)
        if (size := len(mailbox.key.encode(errors="surrogatepass")) + len(pack_json(data))) > MAX_BYTES:
            raise NodeError(f"the message has {size:,} bytes, and the limit is {MAX_BYTES:,}")
        return cls(mailbox, data)
