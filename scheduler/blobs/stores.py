"""Places outside the database that hold blobs. Each raises FileNotFoundError for a missing one, or StoreUnavailable."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Protocol

import structlog
from obstore.exceptions import BaseError
from obstore.store import S3Store

from scheduler.errors import StoreUnavailable

_DELETES_AT_ONCE = 20

_logger = structlog.get_logger()


class Store(Protocol):
    async def put(self, name: str, content: bytes) -> None:
        """Returns once it would outlive a power cut."""

    async def get(self, name: str) -> bytes: ...

    async def delete(self, names: Sequence[str]) -> None:
        """Passes over those that are not there."""


@dataclass(frozen=True)
class S3Account:
    endpoint: str
    region: str
    access_key_id: str
    secret_access_key: str = field(repr=False)


class Stores:
    """Opens any store by its address, since a blob stays where it was written when the setting changes."""

    def __init__(self, s3: S3Account | None = None) -> None:
        self._s3 = s3
        self._open: dict[str, Store] = {}
        self._failing: set[str] = set()

    @contextmanager
    def at(self, address: str) -> Iterator[Store]:
        try:
            if address not in self._open:
                self._open[address] = Bucket(address, self._s3) if address.startswith("s3://") else Directory(address)
            yield self._open[address]
        except FileNotFoundError:
            raise
        except (OSError, BaseError) as error:
            reason = str(error).partition("\n")[0]
            if address not in self._failing:
                self._failing.add(address)
                _logger.warning("a blob store is unavailable", store=address, reason=reason)
            raise StoreUnavailable(f"the blob store {address} is unavailable: {reason}") from error
        self._failing.discard(address)


class Directory:
    """Written by hand because obstore's local store does not fsync."""

    def __init__(self, address: str) -> None:
        self._root = Path(address)

    async def put(self, name: str, content: bytes) -> None:
        await asyncio.to_thread(self._write, name, content)

    async def get(self, name: str) -> bytes:
        return await asyncio.to_thread(lambda: self._path(name).read_bytes())

    async def delete(self, names: Sequence[str]) -> None:
        for name in names:
            await asyncio.to_thread(lambda each: self._path(each).unlink(missing_ok=True), name)

    def _write(self, name: str, content: bytes) -> None:
        path = self._path(name)
        path.parent.mkdir(exist_ok=True)
        # Not truncated, since another writer of the same bytes may have finished already.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o660), "wb") as file:
            file.write(content)
        for each in (path, path.parent, self._root):
            descriptor = os.open(each, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def _path(self, name: str) -> Path:
        if not self._root.is_dir():  # a volume that is not mounted has lost nothing
            raise NotADirectoryError("there is no such directory")
        return self._root / name[:2] / name


class Bucket:
    def __init__(self, address: str, account: S3Account | None) -> None:
        if account is None:
            raise PermissionError("this process has no S3 endpoint and keys")
        with _without_aws_variables():
            self._store = S3Store.from_url(
                address,
                endpoint=account.endpoint,
                region=account.region,
                access_key_id=account.access_key_id,
                secret_access_key=account.secret_access_key,
                disable_bulk_delete=True,  # not every store has it
                client_options={"allow_http": True, "timeout": timedelta(minutes=2)},
                retry_config={"max_retries": 1},  # callers retry for as long as suits them
            )

    async def put(self, name: str, content: bytes) -> None:
        try:
            # In one part, because a crash would leave the parts of a longer upload where nothing looks for them.
            await self._store.put_async(name, content, use_multipart=False)
        except FileNotFoundError:
            raise NotADirectoryError("there is no such bucket") from None

    async def get(self, name: str) -> bytes:
        return bytes(await (await self._store.get_async(name)).bytes_async())

    async def delete(self, names: Sequence[str]) -> None:
        for start in range(0, len(names), _DELETES_AT_ONCE):
            await asyncio.gather(*map(self._delete, names[start : start + _DELETES_AT_ONCE]))

    async def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            await self._store.delete_async(name)


@contextmanager
def _without_aws_variables() -> Iterator[None]:
    """obstore reads them all and cannot be told not to. They are meant for another account, and some outrank ours."""
    ambient = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}
    try:
        yield
    finally:
        os.environ.update(ambient)
