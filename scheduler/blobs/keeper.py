"""Moves large data into blobs before its event is written, loads it again, and removes it after its stream.

A blob's row is written before its bytes and names its store, so an orphan can be found and the store can be changed.
"""

import asyncio
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from datetime import timedelta
from uuid import UUID

from msgspec.structs import replace

from scheduler.blobs import pieces
from scheduler.blobs.stores import Stores
from scheduler.budget import Budget
from scheduler.database import Database, retry_on_outage
from scheduler.errors import BadBlob, StoreUnavailable, Unavailable
from scheduler.retention import POLL_SECONDS
from scheduler.writes import Entry, Event, Write

DEFAULT_THRESHOLD = 256 * 1024
GRACE = timedelta(days=1)  # for the append that follows a blob to open its stream
REFUSED_GRACE = timedelta(seconds=20)
RETRY_AFTER = timedelta(minutes=10)

_REFERENCE = "blobs"  # the fact that lists an event's pieces
_BATCH = 200
_RECHECK_AFTER = timedelta(days=30)  # only a safety net: removing a stream makes its blobs due at once


def has_blobs(events: Sequence[Event]) -> bool:
    return any(_REFERENCE in event.facts for event in events)


class Blobs:
    def __init__(
        self,
        database: Database,
        threshold: int = DEFAULT_THRESHOLD,
        address: str | None = None,
        stores: Stores | None = None,
    ) -> None:
        """New blobs go to the store at `address`, or else to Postgres."""
        self.budget = Budget("connections for blobs", database.pool_share)
        self._database = database
        self.threshold = threshold
        self._address = address
        self._stores = stores or Stores()

    async def offload(self, writes: Sequence[Write], retry_seconds: float, holder: str = "") -> Sequence[Write]:
        """The same writes, with references in place of large data, which is durable by then."""
        for write in writes:
            for entry in write.entries:
                if self._is_large(entry):
                    return [await self._offload_write(each, retry_seconds, holder) for each in writes]
        return writes

    async def abandon(self, refused: Sequence[Write]) -> None:
        """Has their blobs collected soon: a repeated call must not leave a copy of data that has been erased."""
        if streams := [write.stream for write in refused if any(_REFERENCE in each.facts for each in write.entries)]:
            with suppress(Unavailable):
                await self._database.fetch("blobs.check_soon", streams, REFUSED_GRACE)

    async def load(self, events: Sequence[Event]) -> list[Event]:
        """The same events, with their data. Raises `BadBlob`."""
        known: dict[tuple[str, str], bytes] = {}
        loaded = list(events)
        for position, event in enumerate(events):
            if _REFERENCE in event.facts:
                keys = [(event.stream, digest) for digest in event.facts[_REFERENCE]]
                for key in keys:
                    if key not in known:
                        known[key] = await self._get(*key)
                loaded[position] = replace(event, data=pieces.join([known[key] for key in keys]))
        return loaded

    async def load_retrying(
        self, events: Sequence[Event], idle: Callable[[], AbstractAsyncContextManager[None]]
    ) -> list[Event]:
        """Waits out an outage inside `idle`, so that it costs a task no attempt and other work no slot."""
        with suppress(Unavailable):
            return await self.load(events)
        async with idle():
            return await retry_on_outage(functools.partial(self.load, events))

    async def collect(self) -> float:
        """Removes a batch of the blobs that have no stream. One that cannot be removed now comes up again."""
        checked = await self._database.fetch("blobs.check_due", _BATCH, RETRY_AFTER, _RECHECK_AFTER)
        unneeded: dict[str | None, list[UUID]] = defaultdict(list)
        for row in checked:
            if row["unneeded"]:
                unneeded[row["store"]].append(row["id"])
        for address, ids in unneeded.items():
            with suppress(StoreUnavailable):
                if address:
                    with self._stores.at(address) as store:
                        await store.delete([each.hex for each in ids])
                await self._database.fetch("blobs.remove", ids)
        return 0 if len(checked) == _BATCH else POLL_SECONDS

    def _is_large(self, entry: Entry) -> bool:
        return (len(entry.data) > self.threshold or entry.size > self.threshold) and not entry.inline

    async def _offload_write(self, write: Write, retry_seconds: float, holder: str) -> Write:
        entries = [
            await self._offload_entry(write.stream, entry, retry_seconds, holder) if self._is_large(entry) else entry
            for entry in write.entries
        ]
        return replace(write, entries=entries)

    async def _offload_entry(self, stream: str, entry: Entry, retry_seconds: float, holder: str) -> Entry:
        cut = await asyncio.to_thread(pieces.cut, entry.data)
        await retry_on_outage(functools.partial(self._put, stream, dict(cut), holder), retry_seconds)
        reference = {_REFERENCE: [digest for digest, _ in cut], "bytes": len(entry.data)}
        return replace(entry.with_facts(reference), data="null")

    async def _put(self, stream: str, contents: dict[str, bytes], holder: str) -> None:
        for row in await self._database.fetch("blobs.reserve", stream, list(contents), self._address, GRACE):
            if not row["written"]:
                content = contents[row["digest"]]
                if self._address:
                    with self._stores.at(self._address) as store:
                        await store.put(row["id"].hex, content)
                    await self._database.fetch("blobs.fill", row["id"], self._address, None)
                else:
                    async with self.budget.holding(holder):
                        await self._database.fetch("blobs.fill", row["id"], None, content)

    async def _get(self, stream: str, digest: str) -> bytes:
        row = await self._database.fetchrow("blobs.find", stream, digest)
        if row is None:
            raise BadBlob(f"the blob of {stream} with the digest {digest} is missing from onceward.blobs")
        name, address = row["id"].hex, row["store"]
        content: bytes = row["content"]
        if address:
            try:
                with self._stores.at(address) as store:
                    content = await store.get(name)
            except FileNotFoundError:
                raise BadBlob(f"blob {name} of {stream} is missing from {address}") from None
        if await asyncio.to_thread(pieces.digest_of, content) != digest:
            raise BadBlob(f"blob {name} of {stream} in {address or 'onceward.blobs'} is corrupt")
        return content
