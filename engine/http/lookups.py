"""Looks up host names. The system's resolver blocks and cannot be interrupted, so each lookup gets a thread of its own.

In the event loop's own pool, two lookups that hang would hold up all others, and those for the database too.
"""

import asyncio
import socket
from typing import Literal, TypeAlias

from engine.http.connections import current_room
from engine.http.timeouts import timeouts_paused
from engine.model.budget import UNLIMITED, Budget
from engine.threads import in_own_thread

_KEPT_SECONDS = 10

Reuse: TypeAlias = Literal["nothing", "addresses", "failures too"]  # of a lookup that has ended a moment ago


class Lookups:
    """Calls that ask for the same name at the same time share one lookup, which counts against the first of them."""

    def __init__(self, threads: Budget = UNLIMITED) -> None:
        self._threads = threads
        self._recent: dict[str, asyncio.Future[list[str]]] = {}

    async def addresses_of(self, host: str, reuse: Reuse = "nothing") -> list[str]:
        """Never empty. Raises OSError, or ValueError for what cannot be a name."""
        if not (lookup := self._reusable(host, reuse)):
            holder = room.holder if (room := current_room.get()) else ""
            with timeouts_paused():
                await self._threads.take(holder)
            if lookup := self._reusable(host, reuse):
                self._threads.release(holder)
            else:
                lookup = self._recent[host] = in_own_thread(lambda: _resolve(host))
                lookup.add_done_callback(lambda ended: self._on_end(host, holder, ended))
        return await asyncio.shield(lookup)

    def _reusable(self, host: str, reuse: Reuse) -> asyncio.Future[list[str]] | None:
        lookup = self._recent.get(host)
        if lookup is None or not lookup.done() or reuse == "failures too":
            return lookup
        return lookup if reuse == "addresses" and not lookup.exception() else None

    def _on_end(self, host: str, holder: str, lookup: asyncio.Future[list[str]]) -> None:
        self._threads.release(holder)
        lookup.exception()  # its callers may all have left, and asyncio would log it
        lookup.get_loop().call_later(_KEPT_SECONDS, self._forget, host, lookup)

    def _forget(self, host: str, lookup: asyncio.Future[list[str]]) -> None:
        if self._recent.get(host) is lookup:
            del self._recent[host]


def _resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
