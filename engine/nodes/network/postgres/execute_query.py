"""The operation Execute Query: each item's statements, from the query and its parameters."""

from collections.abc import Callable

from engine.context.node_context import NodeContext
from engine.expressions.template import split
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.nodes.network.postgres.parameters import AdditionalFields, PostgresParameters, Version1
from engine.nodes.network.postgres.query import Query, is_one_expression, parse_query
from engine.nodes.network.postgres.statement import Statement

_LISTED_VALUES_ARE_TEXT_FROM = 2.5


async def query_statements(context: NodeContext, written: PostgresParameters) -> Callable[[int], list[Statement]]:
    query, is_computed = parse_query(written.query), is_one_expression(written.query)
    listed = _listed_parameters(written.options.query_replacement)
    older = written.additional_fields if isinstance(written, Version1) else AdditionalFields({})
    template = {"query": query.expressions, "listed": [value for value, _ in listed], "older": older.json}
    resolved = await context.resolve(template)

    def statements(index: int) -> list[Statement]:
        values = resolved[index]
        parameters = [context.items[index]["json"].get(name) for name in AdditionalFields(values["older"]).query_params]
        for value, (_, stands_alone) in zip(values["listed"], listed, strict=True):
            parameters += _spread(value, stands_alone, context.node.type_version)
        if is_computed:
            made = Query([as_text(values["query"][0])]).bind([], parameters)
        else:
            made = query.bind(values["query"], parameters)
        if not made:
            raise NodeError("the query is empty")
        return made

    return statements


def _listed_parameters(written: Json) -> list[tuple[Json, bool]]:
    """The option `queryReplacement`, cut where its author put commas: a comma in the data never shifts a parameter."""
    if not isinstance(written, str):
        return [(written, True)]
    parts = split(written[1:]) if written.startswith("=") else (written,)
    listed: list[str] = []
    for position, part in enumerate(parts):
        texts = filter(None, map(str.strip, part.split(",")))
        listed += [f"={{{{{part}}}}}"] if position % 2 else map(_literally, texts)
    return [(each, len(listed) == 1) for each in listed]


def _literally(text: str) -> str:
    return f"={text}" if text.startswith("=") else text


def _spread(value: Json, stands_alone: bool, version: float) -> list[Json]:
    if isinstance(value, list) and stands_alone:
        return value
    is_scalar = isinstance(value, bool | int | float)
    return [as_text(value) if is_scalar and version >= _LISTED_VALUES_ARE_TEXT_FROM else value]
