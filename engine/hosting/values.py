"""The values of a packaged node's expressions. They are evaluated here, in our sandbox, and the host is handed them."""

from collections.abc import Iterable, Iterator

from engine.context.node_type import Resolver
from engine.expressions import UNDEFINED, Resolved
from engine.model.errors import FatalError, NodeError
from engine.model.parameters import is_expression
from engine.model.values import Json
from engine.model.workflow import Node


def expressions_of(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(text for node in nodes for text in texts_in(node.parameters) if is_expression(text)))


def texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)


async def outcomes_of(context: Resolver, expression: str, items: int) -> list[Json]:
    """For each item, as js/expressions.js reads them. An error counts only if the node reads that value."""
    try:
        resolved = await context.resolve(expression, range(items), keep_undefined=True)
    except FatalError:
        raise
    except NodeError as error:
        return [str(error)]
    return [_outcome(resolved, position) for position in range(items)]


def _outcome(resolved: Resolved, position: int) -> Json:
    try:
        value = resolved[position]
    except NodeError as error:
        return str(error)
    return [] if value is UNDEFINED else [value]
