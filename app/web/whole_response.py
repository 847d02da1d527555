"""Sends a short response with one system call. uvicorn writes head and body apart, and each write wakes the caller.

It takes the place of uvicorn's own `send`, so it keeps to the plain case and leaves every other to that.
"""

from collections.abc import Sequence
from typing import TypeAlias

from litestar.types import Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

Headers: TypeAlias = Sequence[tuple[str, str]]

_SHORT_BYTES = 64 * 1024  # a longer body is not worth copying
_CONTROLS = bytes([*range(0x09), *range(0x0A, 0x20), 0x7F])


async def send_whole(send: Send, status: int, headers: Headers, body: bytes) -> None:
    """`headers` must have valid names, with `content-length` and no other that frames the body or the connection."""
    cycle = getattr(send, "__self__", None)
    if len(body) <= _SHORT_BYTES and isinstance(cycle, RequestResponseCycle) and _is_plain(cycle):
        own = "".join([f"{name}: {value}\r\n" for name, value in headers]).encode()
        if _is_clean(own, len(headers)):
            default = [b"%b: %b\r\n" % header for header in cycle.default_headers]
            cycle.transport.write(b"".join([STATUS_LINE[status], *default, own, b"\r\n", body]))
            cycle.response_started = cycle.response_complete = True
            cycle.message_event.set()
            cycle.on_response()
            return
    await send_head(send, status, headers)
    await send({"type": "http.response.body", "body": body, "more_body": False})


async def send_head(send: Send, status: int, headers: Headers) -> None:
    encoded = [(name.encode(), value.encode()) for name, value in headers]
    await send({"type": "http.response.start", "status": status, "headers": encoded})


def _is_plain(cycle: RequestResponseCycle) -> bool:
    is_held_up = cycle.disconnected or cycle.flow.write_paused or cycle.waiting_for_100_continue
    return cycle.keep_alive and not is_held_up and cycle.scope["method"] != "HEAD"


def _is_clean(head: bytes, lines: int) -> bool:
    """Whether the ends of its lines are its only control characters. uvicorn refuses any other."""
    return len(head) - len(head.translate(None, _CONTROLS)) == 2 * lines
