"""Recognises the statements that cannot run inside a transaction, such as a procedure that commits."""

import re

import asyncpg

from engine.nodes.network.postgres.connecting import Connection
from engine.nodes.network.postgres.statement import Statement

_NAME = r'"(?:[^"]|"")+"|[\w$]+'
_CALL = re.compile(rf"\s*call\s+(?:(?P<schema>{_NAME})\s*\.\s*)?(?P<name>{_NAME})", re.IGNORECASE)
_DO = re.compile(r"\s*do\b", re.IGNORECASE)
_NOT_CODE = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'", re.DOTALL)
_ENDS_TRANSACTION = re.compile(r"\b(commit|rollback)(\s+and\s+(no\s+)?chain)?\s*;", re.IGNORECASE)
_SOURCES = """
    select prosrc from pg_catalog.pg_proc
    where prokind = 'p' and proname = (parse_ident($2))[1]
      and coalesce(pronamespace = to_regnamespace($1), pg_function_is_visible(oid))
"""


async def commits_by_itself(connection: Connection, sql: str) -> bool:
    """Reads the source for a COMMIT. Finding out by a run that is rolled back would use up time and sequence values."""
    if call := _CALL.match(sql):
        sources = [source for (source,) in await connection.fetch(_SOURCES, call["schema"], call["name"])]
    else:
        sources = [sql] if _DO.match(sql) else []
    return bool(sources) and all(_ENDS_TRANSACTION.search(_NOT_CODE.sub(" ", source)) for source in sources)


def cannot_run_in_transaction(statement: Statement, error: Exception) -> bool:
    """VACUUM fails so at once, and a procedure when it, or one that it calls, reaches its first COMMIT."""
    if isinstance(error, asyncpg.InvalidTransactionTerminationError):
        return bool(_CALL.match(statement["sql"][0]) or _DO.match(statement["sql"][0]))
    return isinstance(error, asyncpg.ActiveSQLTransactionError)
