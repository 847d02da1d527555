"""Postgres: statements against a database of the workflow's own."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import TypeAlias

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.errors import NodeError, OutcomeUnknown
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow
from engine.nodes.network.postgres.execute_query import query_statements
from engine.nodes.network.postgres.executor import Row
from engine.nodes.network.postgres.parameters import PostgresParameters, Version1, Version2, Version22
from engine.nodes.network.postgres.query import parse_query
from engine.nodes.network.postgres.statement import Statement
from engine.nodes.network.postgres.tables import table_statement
from engine.nodes.network.postgres.transactions import PROTOCOL, Client, Failure, Request
from engine.nodes.network.postgres.trigger import PostgresTrigger

_EMPTY_SELECTS_GIVE_NOTHING_FROM = 2.3
_DATES_ARE_TEXT_FROM = 2.7
_READS = re.compile(r"[\s(]*(select|with)\b", re.IGNORECASE)
_NO_SUCH_ROW = "the row to update does not exist"

_ByItem: TypeAlias = dict[int, list[Statement]]


class Postgres(NodeType[PostgresParameters]):
    """Runs SQL for each item, or reads or writes the rows of a table, and gives the resulting rows as items."""

    TYPE = "n8n-nodes-base.postgres"
    TITLE = "Postgres"
    VERSIONS = versions(Version1, 1) | versions(Version2, 2, 2.1) | versions(Version22, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7)
    CREDENTIALS = ("postgres",)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        parse_query(self.parameters(node).query)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        credential, written = await context.credential("postgres"), self.parameters(context.node)
        statements_of = await self._statements(context, written)
        output: list[Item] = []
        work: _ByItem = {}
        for index in range(len(context.items)):
            try:
                work[index] = statements_of(index)
            except NodeError as error:
                output += context.fail_item(index, error)
        calls = [{index: work[index]} for index in work] if written.batching == "independently" else [work]
        seconds = written.options.connection_timeout or 30
        client = Client(credential.data, context.http.guard, seconds, context.http.max_response_bytes)
        run = _Run(context, written, client)
        async with context.session(credential):  # it stays open between the calls
            with contextlib.closing(client):
                for call in filter(None, calls):
                    output += await run.transact(call)
        return [output]

    async def _statements(self, context: NodeContext, written: PostgresParameters) -> Callable[[int], list[Statement]]:
        if written.operation == "executeQuery":
            return await query_statements(context, written)
        resolved = await self.resolve(context)

        def statements(index: int) -> list[Statement]:
            made = table_statement(resolved[index], context.items[index]["json"])
            if written.must_match and context.fails_node(NodeError(_NO_SUCH_ROW)):
                made["if_no_rows"] = _NO_SUCH_ROW
            return [made]

        return statements


class _Run:
    """Sends the statements of one run of the node through the log, and turns their results into items."""

    def __init__(self, context: NodeContext, written: PostgresParameters, client: Client) -> None:
        self._context = context
        self._written = written
        self._client = client
        self._version = context.node.type_version
        self._fail_if_unknown = written.options.fail_on_unknown_outcome

    async def transact(self, work: _ByItem) -> list[Item]:
        """One transaction, for the items in `work`. If it fails, the error is that of the item whose statement did."""
        rows: dict[int, list[Row]] = {}
        failed: list[Item] = []
        async for part, result in self._results(work, str(next(iter(work)))):
            owners = [index for index, statements in part.items() for _ in statements]
            if "error" in result:
                failed += self._fail(owners[result["statement"]], result)
            else:
                for index, found in zip(owners, result["rows"], strict=True):
                    rows.setdefault(index, []).extend(found)
        return [*self._items({index: work[index] for index in rows}, rows), *failed]

    async def _results(self, work: _ByItem, key: str) -> AsyncIterator[tuple[_ByItem, Json]]:
        """One, unless the statements cannot share a transaction. Then each item's is a call of its own."""
        request: Request = {
            "statements": [statement for statements in work.values() for statement in statements],
            "large_as_numbers": self._written.large_as_numbers,
            "dates_as_text": self._version >= _DATES_ARE_TEXT_FROM,
            "separable": self._written.batching == "single" and all(len(each) == 1 for each in work.values()),
            "checkpoints": True,
        }
        send = functools.partial(self._client.run, functools.partial(self._context.checkpoint, key))
        result = await self._context.call(
            key, request, send, protocol=PROTOCOL, recover=self._client.recover, fail_if_unknown=self._fail_if_unknown
        )
        if "separately" not in result:
            yield work, result
            return
        for index, statements in work.items():
            async for each in self._results({index: statements}, f"{key}.{index}"):
                yield each

    def _fail(self, index: int, failure: Failure) -> list[Item]:
        message, details = failure["error"], {"code": failure["code"]} if "code" in failure else {}
        if failure["in_doubt"] and self._fail_if_unknown:
            raise OutcomeUnknown(message)
        return self._context.fail_item(index, NodeError(message, **details), {"message": message, **details})

    def _items(self, work: _ByItem, rows: dict[int, list[Row]]) -> Iterator[Item]:
        """A statement that gives no rows reports its success: once for the node under `single`, else once per item."""
        as_one = self._written.batching == "single"
        for index, found in rows.items():
            yield from (paired({"json": row}, index) for row in found)
            if not found and self._written.must_match:
                yield from self._context.fail_item(index, NodeError(_NO_SUCH_ROW), {"message": _NO_SUCH_ROW})
            elif not found and not as_one and self._reports_success(work[index]):
                yield {"json": {"success": True}, "pairedItem": {"item": index}}
        if as_one and not any(rows.values()) and any(map(self._reports_success, work.values())):
            yield {"json": {"success": True}, "pairedItem": [{"item": index} for index in rows]}

    def _reports_success(self, statements: list[Statement]) -> bool:
        if self._version < 2 or self._written.must_match:
            return False
        only_reads = all(_READS.match(statement["sql"][0]) for statement in statements)
        return not only_reads or self._version < _EMPTY_SELECTS_GIVE_NOTHING_FROM


NODE_TYPES = [Postgres(), PostgresTrigger()]
