"""Names a transaction before its commit, so that Postgres can be asked later whether it was committed."""

import asyncio
import re
from collections.abc import Sequence
from typing import Literal, TypeAlias, TypedDict

import asyncpg

from engine.nodes.network.postgres.connecting import Connection
from engine.nodes.network.postgres.statement import Statement

Status: TypeAlias = Literal["committed", "aborted"]

# A notification gets its id only in the commit, and a write to a foreign table gets none, unless one is asked for.
_MAY_ACT_WITHOUT_ID = re.compile(r"\A\s*(insert|update|delete|merge|call|do|notify)\b|\bpg_notify\b", re.IGNORECASE)
_ID = """
    select case when $1 and not current_setting('transaction_read_only')::boolean then txid_current()
                else txid_current_if_assigned() end
"""
_SERVER = """
    select system_identifier, substr(pg_walfile_name(pg_current_wal_insert_lsn()), 1, 8),
           pg_current_wal_insert_lsn() - '0/0', coalesce(pg_last_wal_replay_lsn() - '0/0', 0)
    from pg_control_system()
"""
# Its client has died or been replaced, perhaps without the server noticing, and it would keep its locks.
_END_IF_ABANDONED = """
    select pg_terminate_backend(pid) from pg_stat_activity
    where backend_xid::text = ($1::bigint % 4294967296)::text and state = 'idle in transaction'
      and usename = session_user and application_name = current_setting('application_name')
"""
_UNSUPPORTED = (
    asyncpg.SyntaxOrAccessError,
    asyncpg.FeatureNotSupportedError,
    asyncpg.ObjectNotInPrerequisiteStateError,
)
_ANOTHER_SERVER = "the credential leads to another database server"
_POLL_SECONDS = 0.2


class Server(TypedDict):
    """An id means something only in one cluster, and is used again if a crash or a failover loses its WAL."""

    system: str
    timeline: int
    written: int  # the end of its WAL
    replayed: int  # where its last recovery ended, or 0 if it started without one


class TransactionId(TypedDict):
    id: str
    server: Server | str  # only its address, if it will say no more


class Unknowable(Exception):
    """Asking again will not help."""


async def identify(connection: Connection, statements: Sequence[Statement], address: str) -> TransactionId | None:
    """None if the open transaction has written nothing, or the server only speaks Postgres's protocol."""
    needs_id = any(_MAY_ACT_WITHOUT_ID.search(text) for statement in statements for text in statement["sql"])
    found = None
    await connection.execute("savepoint identify")
    try:
        if found := await connection.fetchval(_ID, str(needs_id)):
            return {"id": found, "server": await _server(connection)}
    except _UNSUPPORTED:
        await connection.execute("rollback to identify")
    return {"id": found, "server": address} if found else None


async def status_of(connection: Connection, transaction: TransactionId, address: str) -> Status:
    """Waits while it is in progress. Raises ConnectionError on a standby, which may not have heard yet."""
    if await connection.fetchval("select pg_is_in_recovery()") == "t":
        raise ConnectionError("the server is a standby")
    then = transaction["server"]
    if isinstance(then, str):
        if then != address:
            raise Unknowable(_ANOTHER_SERVER)
    elif _was_lost(then, await _server(connection)):
        return "aborted"
    while True:
        try:
            status = await connection.fetchval("select txid_status($1)", transaction["id"])
        except asyncpg.InvalidParameterValueError:  # no transaction has had that id yet
            return "aborted"
        if status is None:
            raise Unknowable("Postgres no longer remembers it")
        if status != "in progress":
            return "committed" if status == "committed" else "aborted"
        await connection.execute(_END_IF_ABANDONED, transaction["id"])
        await asyncio.sleep(_POLL_SECONDS)


def _was_lost(then: Server, now: Server) -> bool:
    """Whether a recovery has ended before the place of its commit. Its id may then be another transaction's."""
    if now["system"] != then["system"]:
        raise Unknowable(_ANOTHER_SERVER)
    has_recovered = now["replayed"] not in (0, then["replayed"])
    if has_recovered and now["replayed"] <= then["written"]:
        return True
    if now["timeline"] not in (then["timeline"], then["timeline"] + has_recovered):
        raise Unknowable("the database has failed over, and no longer knows how much of its WAL it had by then")
    return False


async def _server(connection: Connection) -> Server:
    ((system, timeline, written, replayed),) = await connection.fetch(_SERVER)
    return {"system": system, "timeline": int(timeline, 16), "written": int(written), "replayed": int(replayed)}
