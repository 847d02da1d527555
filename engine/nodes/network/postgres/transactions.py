"""Runs statements on one connection, and turns whatever happens into a result."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Literal, NotRequired, TypeAlias, TypedDict

import asyncpg

from engine.history.calls import CallProtocol, Outcome
from engine.http import AddressGuard
from engine.http.timeouts import CallTimeout
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.nodes.network.postgres.commits import Status, TransactionId, Unknowable, identify, status_of
from engine.nodes.network.postgres.connecting import KEEPALIVE, Connection, address_of, connect
from engine.nodes.network.postgres.executor import Executor, Rejected, Row
from engine.nodes.network.postgres.procedures import cannot_run_in_transaction, commits_by_itself
from engine.nodes.network.postgres.reading import Style
from engine.nodes.network.postgres.statement import Statement

# The first four make Postgres write values as the node reads them. The others let it notice a client that has vanished.
_SETTINGS = {"datestyle": "iso", "intervalstyle": "postgres", "bytea_output": "hex", "extra_float_digits": 3} | {
    f"tcp_keepalives_{name}": value for name, value in KEEPALIVE.items()
}
_BEGIN = "begin; " + "; ".join(f"set local {name} = {value}" for name, value in _SETTINGS.items())
_ERRORS = (
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
    ValueError,
    OverflowError,
    Rejected,
)
_RECONNECT_SECONDS = 0.5
_CANCEL_SECONDS = 5


class Request(TypedDict):
    statements: list[Statement]
    large_as_numbers: bool
    # Release 0.1.0 recorded none of these.
    dates_as_text: NotRequired[bool]
    separable: NotRequired[bool]  # the statements may be sent one by one if they cannot share a transaction
    checkpoints: NotRequired[bool]  # nothing is committed before a checkpoint has been recorded


class Failure(TypedDict):
    error: str
    code: NotRequired[str]  # the SQLSTATE
    statement: int
    in_doubt: bool  # the connection broke, and nobody can say yet whether the transaction was committed


class Rows(TypedDict):
    rows: list[list[Row]]  # for each statement
    wrote: NotRequired[bool]


class Separately(TypedDict):
    """Nothing was done: each statement needs a request of its own."""

    separately: Literal[True]


class Checkpoint(TypedDict):
    transaction: TransactionId | None  # None for a statement that commits by itself
    rows: list[list[Row]]


Result: TypeAlias = Rows | Failure | Separately
Record: TypeAlias = Callable[[Checkpoint], Awaitable[None]]


def _outcome(_request: Json, result: Json) -> Outcome:
    if "error" in result:
        return "unknown" if result["in_doubt"] else "refused"
    return "written" if "rows" in result and result.get("wrote", True) else "read"


PROTOCOL = CallProtocol(_outcome, lambda request: request["statements"])


class Client:
    """Connects when first needed. No two runs of a node share a connection, so no setting or lock outlives a run."""

    def __init__(self, data: Mapping[str, Json], guard: AddressGuard, connect_seconds: float, max_bytes: int) -> None:
        self._data = data
        self._guard = guard
        self._connect_seconds = connect_seconds
        self._max_bytes = max_bytes
        self._connection: Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.terminate()

    async def run(self, record: Record, request: Request) -> Result:
        """All the statements take effect, or none does, unless one stands alone and commits by itself."""
        try:
            return await self._run(record, request)
        except asyncio.CancelledError:
            # The driver is asking Postgres to stop the statement, and would give up if the connection were closed now.
            if self._connection:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._roll_back(self._connection), _CANCEL_SECONDS)
            raise

    async def _run(self, record: Record, request: Request) -> Result:
        try:
            connection = await self._connected()
        except _ERRORS as error:
            return {"error": f"cannot connect to Postgres: {_cause(error)}", "statement": 0, "in_doubt": False}
        await self._guard.confirm_ownership()
        statements, executor = request["statements"], self._executor(connection, request)
        try:
            ran = await _run_in_transaction(connection, executor, request)
            transaction = await identify(connection, statements, address_of(self._data)) if ran else None
        except _ERRORS as error:
            failure = self._failure(error, min(len(executor.rows), len(statements) - 1))
            await self._roll_back(connection)
            return failure
        if ran:
            return await self._commit(connection, record, {"transaction": transaction, "rows": executor.rows})
        return {"separately": True} if len(statements) > 1 else await self._run_alone(connection, record, request)

    async def recover(self, request: Request, checkpoint: Checkpoint | None) -> Rows | Literal["refused", "unknown"]:
        """Finds out what became of a request that has no result. Raises NodeError if Postgres cannot say."""
        if not checkpoint:
            return "refused" if request.get("checkpoints") else "unknown"
        if not checkpoint["transaction"]:
            return "unknown"
        committed = await self._status_of(checkpoint["transaction"]) == "committed"
        return {"rows": checkpoint["rows"], "wrote": True} if committed else "refused"

    async def _commit(self, connection: Connection, record: Record, checkpoint: Checkpoint) -> Rows | Failure:
        if transaction := checkpoint["transaction"]:
            await record(checkpoint)
        try:
            await connection.execute("commit")
        except _ERRORS as error:
            failure = self._failure(error, len(checkpoint["rows"]) - 1)
            if not (transaction and connection.is_closed()):
                return failure
            try:
                if await self._status_of(transaction) == "aborted":
                    return failure
            except NodeError as unanswered:
                return failure | {"error": str(unanswered), "in_doubt": True}
        return {"rows": checkpoint["rows"], "wrote": bool(transaction)}

    async def _run_alone(self, connection: Connection, record: Record, request: Request) -> Rows | Failure:
        await record({"transaction": None, "rows": []})
        await self._guard.confirm_ownership()
        executor = self._executor(connection, request)
        try:
            await executor.execute(request["statements"][0])
        except _ERRORS as error:
            return self._failure(error, 0) | {"in_doubt": connection.is_closed()}
        return {"rows": executor.rows, "wrote": True}

    async def _status_of(self, transaction: TransactionId) -> Status:
        """Whatever broke the connection may be a restart or a failover, so it tries for as long as it may connect."""
        give_up_at = time.monotonic() + self._connect_seconds
        while True:
            try:
                return await status_of(await self._connected(), transaction, address_of(self._data))
            except (*_ERRORS, Unknowable) as error:
                self.close()
                if isinstance(error, Unknowable) or time.monotonic() >= give_up_at:
                    doubt = f"transaction {transaction['id']} may or may not have been committed"
                    raise NodeError(f"{doubt}, and is not run again: {_cause(error)}") from None
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _connected(self) -> Connection:
        if self._connection is None or self._connection.is_closed():
            self._connection = await self._connect()
        return self._connection

    async def _connect(self) -> Connection:
        """Other instances and other clients may have filled the server, so it waits for a place."""
        give_up_at = time.monotonic() + self._connect_seconds
        while True:
            await self._guard.confirm_ownership()
            try:
                async with CallTimeout(self._connect_seconds):
                    return await connect(self._data, self._guard)
            except asyncpg.TooManyConnectionsError:
                if time.monotonic() >= give_up_at:
                    raise
            await asyncio.sleep(_RECONNECT_SECONDS)

    def _executor(self, connection: Connection, request: Request) -> Executor:
        style = Style(request["large_as_numbers"], request.get("dates_as_text", False))
        return Executor(connection, style, self._max_bytes)

    def _failure(self, error: Exception, position: int) -> Failure:
        """Closes the connection if the error has ended it."""
        ended = isinstance(error, OSError | asyncpg.PostgresConnectionError)
        if ended or getattr(error, "severity_en", None) in ("FATAL", "PANIC"):
            self.close()
        lost = not self._connection or self._connection.is_closed()
        message = "the connection to Postgres broke" if lost else str(error)
        failure: Failure = {"error": message, "statement": position, "in_doubt": False}
        if isinstance(error, asyncpg.PostgresError):
            failure["code"] = error.sqlstate
        return failure

    async def _roll_back(self, connection: Connection) -> None:
        try:
            await connection.execute("rollback")
        except _ERRORS:
            self.close()


async def _run_in_transaction(connection: Connection, executor: Executor, request: Request) -> bool:
    """Leaves the transaction open. False, with nothing done, if the statements must and may run outside one."""
    statements = request["statements"]
    may_run_outside = len(statements) == 1 or request.get("separable", False)
    if may_run_outside and await commits_by_itself(connection, statements[0]["sql"][0]):
        return False
    await connection.execute(_BEGIN)
    for statement in statements:
        try:
            await executor.execute(statement)
        except asyncpg.PostgresError as error:
            if not cannot_run_in_transaction(statement, error):
                raise
            if not may_run_outside:
                error.args = (f"{error}: make it the query's only statement, and do not batch it as a transaction",)
                raise
            await connection.execute("rollback")
            return False
        if not connection.is_in_transaction():  # after the query's own ROLLBACK
            await connection.execute(_BEGIN)
    return True


def _cause(error: Exception) -> str:
    return "timed out" if isinstance(error, TimeoutError) else str(error)
