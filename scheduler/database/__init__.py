"""Connections that run named queries, and tell an outage from any other error."""

import asyncio
import functools
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import asyncpg

import sql
from scheduler.database.connecting import CONNECT_ERRORS, Connector, reason_of
from scheduler.errors import Unavailable
from scheduler.loops import backoff

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[asyncpg.Record] | asyncpg.pool.PoolConnectionProxy[asyncpg.Record]

Row: TypeAlias = asyncpg.Record
_T = TypeVar("_T")

_CONNECT_SECONDS = 5
_LEAST_SECONDS = 2
_STATEMENT_SECONDS = 30
_CURSOR_ROWS = 500
_OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    # A newer release has altered a table or a type, which a new connection knows.
    asyncpg.InvalidCachedStatementError,
    asyncpg.OutdatedSchemaCacheError,
)


class TimeLimits:
    """A silent connection looks like a slow statement, so one that ran out of time gets twice as long next time."""

    def __init__(self, seconds: float) -> None:
        self._usual = seconds
        self._extended: dict[str, tuple[float, float]] = {}  # by statement: the limit, and when it was raised

    def of(self, statement: str) -> float:
        return self._extended[statement][0] if statement in self._extended else self._usual

    def extend(self, statement: str, too_short: float) -> None:
        self._extended[statement] = min(2 * too_short, _STATEMENT_SECONDS), time.monotonic()

    def note_answer(self, statement: str, began: float) -> None:
        """A quick answer ends the extension, but only once the call that timed out has had time to be tried again."""
        if statement in self._extended:
            _, raised_at = self._extended[statement]
            if time.monotonic() - began < self._usual < began - raised_at:
                del self._extended[statement]


class Session:
    """One connection. Values of type jsonb are Python values; those of type json stay text."""

    def __init__(self, connection: "Connection", limits: TimeLimits | None) -> None:
        self._connection = connection
        self._limits = limits
        self.timed_out = False

    async def fetch(self, name: str, *args: object) -> list[Row]:
        return await self._ask(self._connection.fetch, sql.query(name), *args)

    async def fetchrow(self, name: str, *args: object) -> Row | None:
        return await self._ask(self._connection.fetchrow, sql.query(name), *args)

    async def fetchval(self, name: str, *args: object) -> Any:
        return await self._ask(self._connection.fetchval, sql.query(name), *args)

    async def execute(self, name: str, *args: object) -> None:
        await self._ask(self._connection.execute, sql.query(name), *args)

    async def execute_many(self, name: str, rows: list[Sequence[object]]) -> None:
        """Once for each row of arguments, in one round trip."""
        await self._ask(self._connection.executemany, sql.query(name), rows)

    async def run_script(self, script: str) -> None:
        await self._ask(self._connection.execute, script)

    async def iterate(self, name: str, *args: object) -> AsyncIterator[Row]:
        """For results too large to hold. Needs a transaction."""
        # A statement with a name would outlive the transaction, in a session that a pooler may share.
        statement = await self._ask(functools.partial(self._connection.prepare, name=""), sql.query(name))
        cursor = await self._ask(lambda _, timeout: statement.cursor(*args, timeout=timeout), name)
        while rows := await self._ask(lambda _, timeout: cursor.fetch(_CURSOR_ROWS, timeout=timeout), name):
            for row in rows:
                yield row

    @asynccontextmanager
    async def transaction(self, begin: str = "database.begin") -> AsyncIterator[None]:
        try:
            await self.execute(begin)
            yield
        except BaseException:
            with suppress(Unavailable, asyncpg.InterfaceError):
                await self.execute("database.rollback")
            raise
        await self.execute("database.commit")

    async def _ask(self, method: Callable[..., Awaitable[_T]], statement: str, *args: object) -> _T:
        limits, began = self._limits, time.monotonic()
        seconds = limits.of(statement) if limits else None
        try:
            answer = await method(statement, *args, timeout=seconds)
        except Exception as error:
            if not isinstance(error, _OUTAGES) and self._is_open():
                raise
            if limits and seconds and isinstance(error, TimeoutError):
                self.timed_out = True
                limits.extend(statement, seconds)
            # A connection that has gone silent would also hang the pool's graceful close.
            with suppress(asyncpg.InterfaceError):
                self._connection.terminate()
            raise Unavailable(reason_of(error)) from error
        if limits:
            limits.note_answer(statement, began)
        return answer

    def _is_open(self) -> bool:
        try:
            return not self._connection.is_closed()
        except asyncpg.InterfaceError:  # the pool has taken it back
            return False


class Database:
    def __init__(self, url: str, pool_size: int = 10, lease_seconds: float = math.inf) -> None:
        # Silence must be noticed in time to connect anew and renew a lease.
        self.silence_seconds = min(max(lease_seconds / 3, _LEAST_SECONDS), _STATEMENT_SECONDS)
        self.pool_share = max(1, pool_size // 4)  # for each kind of use that may keep its connection for long
        self._limits = TimeLimits(self.silence_seconds)
        self._connector = Connector(url, min(self.silence_seconds, _CONNECT_SECONDS))
        self._pool = asyncpg.create_pool(
            min_size=0, max_size=pool_size, connect=self._connector.connect, reset=_keep_as_is
        )

    @property
    def through_pooler(self) -> bool:
        return self._connector.through_pooler

    async def __aenter__(self) -> Self:
        await self._pool
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await asyncio.wait_for(self._pool.close(), _CONNECT_SECONDS)
        except TimeoutError:
            self._pool.terminate()

    async def fetch(self, name: str, *args: object) -> list[Row]:
        async with self.session() as session:
            return await session.fetch(name, *args)

    async def fetchrow(self, name: str, *args: object) -> Row | None:
        async with self.session() as session:
            return await session.fetchrow(name, *args)

    async def fetchval(self, name: str, *args: object) -> Any:
        async with self.session() as session:
            return await session.fetchval(name, *args)

    @asynccontextmanager
    async def session(self, *, slow: bool = False) -> AsyncIterator[Session]:
        """`slow` lifts the time limit on statements, for work on whole tables."""
        connection = await _connected(self._pool.acquire(), _STATEMENT_SECONDS)
        session = Session(connection, None if slow else self._limits)
        try:
            yield session
        finally:
            if session.timed_out:  # the pool's other connections are probably dead too, and each would time out
                await self._pool.expire_connections()
            with suppress(*_OUTAGES):
                await self._pool.release(connection, timeout=_CONNECT_SECONDS)

    @asynccontextmanager
    async def transaction(self, begin: str = "database.begin", *, slow: bool = False) -> AsyncIterator[Session]:
        async with self.session(slow=slow) as session, session.transaction(begin):
            yield session

    @asynccontextmanager
    async def outside_pool(self) -> AsyncIterator[Session]:
        """A connection of its own, for a statement that may take hours."""
        connection = await self._connector.connect()
        try:
            yield Session(connection, None)
        finally:
            connection.terminate()

    @asynccontextmanager
    async def listening(self, channel: str, on_message: Callable[[str], None]) -> AsyncIterator[Session]:
        """A connection of its own, outside the pool."""
        connection = await self._connector.connect()
        try:
            listen = connection.add_listener(channel, lambda _connection, _pid, _channel, text: on_message(str(text)))
            await _connected(listen)
            yield Session(connection, TimeLimits(_CONNECT_SECONDS))
        finally:
            connection.terminate()


async def retry_on_outage(ask: Callable[[], Awaitable[_T]], seconds: float = math.inf) -> _T:
    """Asks until the database answers, or until an outage has outlasted `seconds`."""
    failures, give_up_at = 0, time.monotonic() + seconds
    while True:
        try:
            return await ask()
        except Unavailable:
            if time.monotonic() >= give_up_at:
                raise
            failures += 1
            await asyncio.sleep(backoff(failures, first=0.05, longest=1))


async def _connected(attempt: Awaitable[_T], seconds: float = _CONNECT_SECONDS) -> _T:
    try:
        async with asyncio.timeout(seconds):
            return await attempt
    except CONNECT_ERRORS as error:
        raise Unavailable(reason_of(error)) from error


async def _keep_as_is(_: "Connection") -> None:
    """No use of it sets session state, so a connection needs no round trip before it is used again."""
