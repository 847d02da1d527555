"""Postgres Chat Memory: sessions in a table of the workflow's own database, laid out as LangChain does it."""

import contextlib
import functools
import re
from collections import Counter

from engine.context.node_context import NodeContext
from engine.history.calls import digest_of
from engine.model.conversion import shown
from engine.model.credentials import reference_of
from engine.model.errors import NodeError
from engine.model.values import Json, dump_json
from engine.nodes.network.postgres.statement import Statement, Value, identifier, statement
from engine.nodes.network.postgres.transactions import PROTOCOL, Client, Request

CONNECT_SECONDS = 30
NO_SUCH_TABLE = "42P01"

_TABLE = re.compile(r"[^\W\d][\w$]*(\.[^\W\d][\w$]*)?")
_MADE_BY_ANOTHER = ("23505", "42P07", "42710")


class PostgresSessions:
    """For one run of a node's code. Each transaction is a recorded call, so a message is written once."""

    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._repeats: Counter[str] = Counter()

    async def answer(self, asked: Json) -> Json:
        table, session, node = table_of(asked["table"]), asked["session"], asked["node"]
        match asked["action"]:
            case "read":
                statements = [reading(table, session, asked["last"])]
            case "clear":
                statements = [statement(f"DELETE FROM {table} WHERE session_id = ", Value(session))]
            case _:
                statements = [_adding(table, session, message) for message in asked["messages"]]
        result = await self._transact(node, statements) if statements else {}
        if result.get("code") == NO_SUCH_TABLE:
            columns = "id SERIAL PRIMARY KEY, session_id VARCHAR(255) NOT NULL, message JSONB NOT NULL"
            result = await self._transact(node, [statement(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")])
            if "error" not in result or result.get("code") in _MADE_BY_ANOTHER:
                result = await self._transact(node, statements)
        if "error" in result:
            raise NodeError(result["error"])
        return messages_in(result) if asked["action"] == "read" else None

    async def _transact(self, node: str, statements: list[Statement]) -> Json:
        context = self._context
        digest = digest_of([node, statements])[:32]
        key = f"memory/{digest}.{self._repeats[digest]}"  # the slash tells it from the node's own requests
        self._repeats[digest] += 1
        credential = await context.find_credential(reference_of(context.workflow.nodes[node], "postgres"), ["postgres"])
        client = Client(credential.data, context.http.guard, CONNECT_SECONDS, context.http.max_response_bytes)
        send = functools.partial(client.run, functools.partial(context.checkpoint, key))
        async with context.session(credential):
            with contextlib.closing(client):
                return await context.call(
                    key, request_of(statements), send, fingerprint=None, protocol=PROTOCOL, recover=client.recover
                )


def table_of(name: str) -> str:
    """n8n folds the name to lower case, as SQL does."""
    if not _TABLE.fullmatch(name := name.strip() or "n8n_chat_histories"):
        raise NodeError(f"{shown(name)} is not a table's name; use letters, digits and underscores, after any schema")
    return ".".join(map(identifier, name.lower().split(".")))


def reading(table: str, session: str, last: int | None) -> Statement:
    newest_first = f"SELECT message FROM {table} WHERE session_id = ", Value(session), " ORDER BY id DESC"
    return statement(*newest_first, f" LIMIT {int(last)}" if last else "")


def request_of(statements: list[Statement]) -> Request:
    return {"statements": statements, "large_as_numbers": False, "checkpoints": True}


def messages_in(result: Json) -> list[Json]:
    stored = (dict(row["message"]) for row in reversed(result["rows"][0]))
    return [{"type": data.pop("type", None), "data": data} for data in stored]


def _adding(table: str, session: str, message: Json) -> Statement:
    row = Value(session), ", ", Value(dump_json({**message["data"], "type": message["type"]})), "::text::jsonb)"
    return statement(f"INSERT INTO {table} (session_id, message) VALUES (", *row)
