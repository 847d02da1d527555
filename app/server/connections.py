"""Bounds callers' connections, and keeps an idle caller or a slow or endless request from holding one."""

import asyncio
import time
from collections.abc import Collection
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from engine.model.values import dump_json

MAX_HEAD_BYTES = 64 * 1024


class GuardedProtocol(HttpToolsProtocol):
    _head_bytes: int | None = None  # bytes so far of a request head that spans several packets
    _idle_since: float | None = None  # between two requests
    _ahead: RequestResponseCycle | None = None  # the request being served, while later ones wait in line
    _stalled_at: tuple[object, ...] = ()
    _stalled_since = 0.0

    def __init__(self, most_connections: int, **options: Any) -> None:
        super().__init__(**options)
        self._most_connections = most_connections

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Past the limit, a connection that is idle between two requests gives way. If there is none, this one does."""
        super().connection_made(transport)
        if len(self.connections) <= self._most_connections:
            return
        for other in (each for each in self.connections if isinstance(each, GuardedProtocol)):
            if other._idle_since is not None and not (other.transport.is_closing() or other._is_sending()):
                other.transport.close()
                return
        self._refuse(503, f"This instance has {self._most_connections:,} connections open already.")

    def connection_lost(self, exc: Exception | None) -> None:
        """uvicorn tells only the latest request, so one ahead of it would go on to answer on a closed connection."""
        if self._ahead and not self._ahead.response_complete:
            self._ahead.disconnected = True
            self._ahead.message_event.set()
        super().connection_lost(exc)

    def _is_sending(self) -> bool:
        return self.transport.get_write_buffer_size() > 0

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes, earlier = None, self.cycle
        super().on_headers_complete()
        if len(self.pipeline) == 1:
            self._ahead = earlier

    def on_response_complete(self) -> None:
        """uvicorn would start a timer for the idle connection, and cancel it with the next request."""
        if self.pipeline or self.transport.is_closing():
            self._ahead = self.pipeline[-1][0] if self.pipeline else None
            super().on_response_complete()
        else:
            self.flow.resume_reading()
            self._idle_since = time.monotonic()

    def data_received(self, data: bytes) -> None:
        self._idle_since = None
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes and self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, f"The request's URL and headers are larger than the limit of {MAX_HEAD_BYTES:,} bytes.")

    def close_if_stalled(self, now: float, seconds: float) -> None:
        """Allows `seconds` each for the head to arrive, for the body to arrive, and for the client to read more."""
        if self._idle_since is not None and now - self._idle_since >= self.timeout_keep_alive:
            self.transport.close()
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        awaits_head = cycle is None or cycle.response_complete
        if not (awaits_head or cycle.more_body or unsent):
            self._stalled_at = ()
        elif (stage := (cycle, awaits_head, unsent)) != self._stalled_at:
            self._stalled_at, self._stalled_since = stage, now
        elif now - self._stalled_since >= seconds:
            self._refuse(408, f"The request did not arrive within {seconds:g} seconds.")

    def _refuse(self, status: int, message: str) -> None:
        is_unanswered = self.cycle is None or not self.cycle.response_started
        begins_anew = self._head_bytes is not None and self.cycle and self.cycle.response_complete
        if self._is_sending():
            self.transport.abort()
        elif (is_unanswered or begins_anew) and not self.transport.is_closing():
            body = dump_json({"code": status, "message": message}).encode()
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
            self.transport.write(STATUS_LINE[status] + head + body)
        self.transport.close()


class WorkerSocketProtocol(WebSocketsSansIOProtocol):
    def shutdown(self) -> None:
        """The connection stays until the worker's running steps are recorded. Its handler then closes it."""


async def close_stalled(connections: Collection[Any], seconds: float) -> float:
    """One pass over all connections, which spares each request its timers."""
    now = time.monotonic()
    for connection in list(connections):
        if isinstance(connection, GuardedProtocol):  # a WebSocket has its pings
            connection.close_if_stalled(now, seconds)
    return min(1.0, seconds / 4)
