"""One HTTP call as it arrives. This is the hot path, so it speaks ASGI directly."""

from typing import TYPE_CHECKING

from app.web.webhooks.bodies import BodyLimits, BodyRoom, TooManyWaiting
from engine.http.compression import Corrupt, TooLarge, decompress
from engine.inbound.errors import CallRefused
from engine.threads import compute

if TYPE_CHECKING:  # commands load this too, and have no use for the web framework
    from litestar.types import HTTPScope, Receive


class RefusedByInstance(CallRefused):
    """Refused by the instance, whatever the workflow says."""


def busy(status: int, message: str) -> RefusedByInstance:
    return RefusedByInstance(status, message, {"retry-after": "5"})


class Call:
    def __init__(self, scope: "HTTPScope", receive: "Receive", path: str, limits: BodyLimits) -> None:
        self.method: str = scope["method"]
        self.path = path
        self.query = scope["query_string"]
        self.peer = scope["client"][0] if scope["client"] else ""
        headers: dict[str, str] = {}
        self.headers = headers  # a character for each byte, as secrets and signatures need
        for raw_name, raw_value in scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        self.answer_headers: dict[str, str] = {}  # go with whatever it is answered
        self._receive = receive
        self._limits = limits
        self._body: bytes | None = None
        self._room: BodyRoom | None = None

    async def body(self, workflow_id: str) -> bytes:
        """Decompressed. Nothing is read until this is first asked for, or while the workflow has no room for it."""
        if self._body is None:
            self._room = room = BodyRoom(self._limits.budget, workflow_id)
            try:
                body = await self._read(room)
                if body and (encoding := self.headers.get("content-encoding")):
                    await room.grow(self._limits.max_bytes, self._limits.max_bytes)
                    body = await compute(self._decompressed, body, encoding)
            except TooManyWaiting:
                raise busy(503, "This instance is reading too many large bodies for this workflow.") from None
            room.shrink(len(body))
            self._body = body
        return self._body

    def release_body(self) -> None:
        if self._room:
            self._room.shrink(0)
        self._body = b""

    async def until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def _read(self, room: BodyRoom) -> bytes:
        self._check_size(declared := int(self.headers.get("content-length", 0)))
        is_known = declared and "content-encoding" not in self.headers
        final_size = declared if is_known else self._limits.max_bytes
        chunks, size = [], 0
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                raise RefusedByInstance(400, "The caller left before its body had arrived.")
            chunks.append(message["body"])
            self._check_size(size := size + len(chunks[-1]))
            await room.grow(size, final_size)
            if not message["more_body"]:
                return b"".join(chunks)

    def _decompressed(self, body: bytes, encoding: str) -> bytes:
        try:
            return decompress(body, encoding, self._limits.max_bytes)
        except TooLarge:
            raise self._too_large() from None
        except Corrupt as error:
            raise RefusedByInstance(400, f"The body cannot be decompressed: {error}.") from None

    def _check_size(self, size: int) -> None:
        if size > self._limits.max_bytes:
            raise self._too_large()

    def _too_large(self) -> RefusedByInstance:
        return RefusedByInstance(413, f"The body is larger than the limit of {self._limits.max_bytes:,} bytes.")
