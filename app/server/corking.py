"""Sends an answer's head and body in one system call. uvicorn writes them apart, and each write wakes the caller."""

import asyncio


class CorkedTransport:
    """Serves one answer. The first write waits for the second, or for the next turn of the loop."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._has_begun = False
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if not self._has_begun:
            self._has_begun, self._head = True, data
            self._loop.call_soon(self._uncork)
        elif self._head is None:
            self._transport.write(data)
        else:
            head, self._head = self._head, None
            self._transport.writelines((head, data))

    def close(self) -> None:
        self._uncork()
        self._transport.close()

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)

    def _uncork(self) -> None:
        if self._head is not None and not self._transport.is_closing():
            self.write(b"")
