"""Postgres: statements against a database of the workflow's own."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator, Callable, Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, fixed, unsupported_options
from engine.model.conversion import convert
from engine.model.errors import NodeError, OutcomeUnknown
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow
from engine.nodes.network.postgres.execute_query import query_statements
from engine.nodes.network.postgres.executor import Row
from engine.nodes.network.postgres.query import parse_query
from engine.nodes.network.postgres.session import PROTOCOL, Failure, Request, Session
from engine.nodes.network.postgres.statement import Statement
from engine.nodes.network.postgres.tables import DELETE_COMMANDS, table_statement
from engine.nodes.network.postgres.trigger import PostgresTrigger

_OPERATIONS = ("insert", "executeQuery", "update", "upsert", "select", "deleteTable")
_OPTIONS = (
    "cascade",
    "connectionTimeout",
    "delayClosingIdleConnection",  # no connection is ever idle here
    "failOnUnknownOutcome",
    "largeNumbersOutput",
    "outputColumns",
    "queryBatching",
    "queryReplacement",
    "replaceEmptyStrings",
    "skipOnConflict",
    "treatQueryParametersInSingleQuotesAsText",  # they always are
)
_LEGACY_OPTIONS = ("largeNumbersOutput", "mode", "queryParams")
_EMPTY_SELECTS_GIVE_NOTHING_FROM = 2.3
_DATES_ARE_TEXT_FROM = 2.7
_READS = re.compile(r"[\s(]*(select|with)\b", re.IGNORECASE)
_NO_SUCH_ROW = "the row to update does not exist"


class Postgres(NodeType):
    TYPE = "n8n-nodes-base.postgres"
    VERSIONS = (1, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from unsupported_options(node.parameters.get("options") or {}, _OPTIONS)
        yield from unsupported_options(node.parameters.get("additionalFields") or {}, _LEGACY_OPTIONS)
        _batching(node)
        check_choice(node.parameters, "deleteCommand", *DELETE_COMMANDS)
        if choice(node.parameters, "operation", *_OPERATIONS) == "executeQuery":
            parse_query(str(node.parameters.get("query", "")))

    async def execute(self, context: NodeContext) -> Outputs:
        data = (await context.credential("postgres")).data
        statements_of = await _statements(context)
        output: list[Item] = []
        work: dict[int, list[Statement]] = {}
        for index in range(len(context.items)):
            try:
                work[index] = statements_of(index)
            except NodeError as error:
                output += context.fail_item(index, error)
        seconds = convert(_option(context.node, "connectionTimeout"), "number", '"connectionTimeout"') or 30
        calls = [{index: work[index]} for index in work] if _batching(context.node) == "independently" else [work]
        with contextlib.closing(Session(data, context.http.guard, seconds, context.http.max_response_bytes)) as session:
            for call in filter(None, calls):
                output += await _transact(context, session, call)
        return [output]


async def _statements(context: NodeContext) -> Callable[[int], list[Statement]]:
    node = context.node
    operation = choice(node.parameters, "operation", *_OPERATIONS)
    if operation == "executeQuery":
        return await query_statements(context)
    resolved = await context.resolve({name: value for name, value in node.parameters.items() if name != "query"})

    def statements(index: int) -> list[Statement]:
        made = table_statement(operation, resolved[index], context.items[index]["json"], node.type_version)
        if _must_match(node) and context.fails_node(NodeError(_NO_SUCH_ROW)):
            made["if_no_rows"] = _NO_SUCH_ROW
        return [made]

    return statements


async def _transact(context: NodeContext, session: Session, work: dict[int, list[Statement]]) -> list[Item]:
    """One transaction, for the items in `work`. If it fails, the error is that of the item whose statement did."""
    rows: dict[int, list[Row]] = {}
    failed: list[Item] = []
    async for part, result in _results(context, session, work, str(next(iter(work)))):
        owners = [index for index, statements in part.items() for _ in statements]
        if "error" in result:
            failed += _fail(context, owners[result["statement"]], result)
        else:
            for index, found in zip(owners, result["rows"], strict=True):
                rows.setdefault(index, []).extend(found)
    return [*_items(context, {index: work[index] for index in rows}, rows), *failed]


async def _results(
    context: NodeContext, session: Session, work: dict[int, list[Statement]], key: str
) -> AsyncIterator[tuple[dict[int, list[Statement]], Json]]:
    """One, unless the statements cannot share a transaction. Then each item's is a call of its own."""
    node = context.node
    request: Request = {
        "statements": [statement for statements in work.values() for statement in statements],
        "large_as_numbers": _option(node, "largeNumbersOutput") == "numbers",
        "dates_as_text": node.type_version >= _DATES_ARE_TEXT_FROM,
        "separable": _batching(node) == "single" and all(len(statements) == 1 for statements in work.values()),
        "checkpoints": True,
    }
    send = functools.partial(session.run, functools.partial(context.checkpoint, key))
    fails = bool(_option(node, "failOnUnknownOutcome"))
    result = await context.call(key, request, send, protocol=PROTOCOL, recover=session.recover, fail_if_unknown=fails)
    if "separately" not in result:
        yield work, result
        return
    for index, statements in work.items():
        async for each in _results(context, session, {index: statements}, f"{key}.{index}"):
            yield each


def _fail(context: NodeContext, index: int, failure: Failure) -> list[Item]:
    if failure["in_doubt"] and _option(context.node, "failOnUnknownOutcome"):
        raise OutcomeUnknown(failure["error"])
    details = {"code": failure["code"]} if "code" in failure else {}
    return context.fail_item(index, NodeError(failure["error"], **details), {"message": failure["error"], **details})


def _items(context: NodeContext, work: dict[int, list[Statement]], rows: dict[int, list[Row]]) -> Iterator[Item]:
    """A statement that gives no rows reports its success: once for the node under `single`, else once per item."""
    node = context.node
    as_one = _batching(node) == "single"
    for index, found in rows.items():
        yield from (paired({"json": row}, index) for row in found)
        if not found and _must_match(node):
            yield from context.fail_item(index, NodeError(_NO_SUCH_ROW), {"message": _NO_SUCH_ROW})
        elif not found and not as_one and _reports_success(node, work[index]):
            yield {"json": {"success": True}, "pairedItem": {"item": index}}
    if as_one and not any(rows.values()) and any(_reports_success(node, each) for each in work.values()):
        yield {"json": {"success": True}, "pairedItem": [{"item": index} for index in rows]}


def _reports_success(node: Node, statements: list[Statement]) -> bool:
    if node.type_version < 2 or _must_match(node):
        return False
    only_reads = all(_READS.match(statement["sql"][0]) for statement in statements)
    return not only_reads or node.type_version < _EMPTY_SELECTS_GIVE_NOTHING_FROM


def _must_match(node: Node) -> bool:
    return node.type_version >= 2 and choice(node.parameters, "operation", *_OPERATIONS) == "update"


def _batching(node: Node) -> str:
    chosen = _option(node, "queryBatching") or _option(node, "mode") or "single"
    return choice(
        {"queryBatching": chosen.replace("multiple", "single")},
        "queryBatching",
        "single",
        "independently",
        "transaction",
    )


def _option(node: Node, name: str) -> Json:
    """Version 1 calls its options additional fields."""
    options = (node.parameters.get("additionalFields") or {}) | (node.parameters.get("options") or {})
    return fixed(options.get(name), name)


NODE_TYPES = [Postgres(), PostgresTrigger()]
