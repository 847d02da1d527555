"""The values of a packaged node's expressions. They are evaluated here, in our sandbox, and the host is handed them.

`getNodeParameter` is synchronous, so they are evaluated beforehand. If one is lacking, the run ends and starts again
with it, so that no run blocks the process.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator

from engine.context.node_type import Resolver
from engine.expressions import UNDEFINED, Resolved
from engine.model.errors import FatalError, NodeError
from engine.model.parameters import is_expression
from engine.model.values import Json
from engine.model.workflow import Node, per_node
from engine.packages.catalog import installed

MOST_FOUND_EXPRESSIONS = 200  # that are not parameters, such as those inside an HTML template


def expressions_of(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(text for node in nodes for text in texts_in(node.parameters) if is_expression(text)))


@per_node
def expressions_in_use(node: Node) -> list[str]:
    """Without those that an export keeps from another mode. Should the node want one after all, it asks for it."""
    packaged = installed().node_types.get(node.type)
    versions = [each for each in packaged.versions if node.type_version in each.numbers] if packaged else []
    if not versions:
        return expressions_of([node])
    properties, given = versions[0].description["properties"], node.parameters

    def may_be(name: str, choices: list[Json]) -> bool:
        values = (
            [given[name]] if name in given else [each.get("default") for each in properties if each["name"] == name]
        )
        is_plain = all(isinstance(each, str | bool) and not is_expression(each) for each in (*values, *choices))
        return not (values and is_plain) or any(value in choices for value in values)

    def is_shown(described: Json) -> bool:
        return all(may_be(*condition) for condition in described.get("displayOptions", {}).get("show", {}).items())

    shown = [given[each["name"]] for each in properties if each["name"] in given and is_shown(each)]
    return list(dict.fromkeys(filter(is_expression, texts_in(shown))))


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


async def until_supplied(run: Callable[[], Awaitable[Json]], supply: Callable[[Json], Awaitable[None]]) -> Json:
    """A run that lacks a value ends by naming it, and is started again once it has been supplied."""
    for _ in range(MOST_FOUND_EXPRESSIONS):
        if "missing" not in (result := await run()):
            return result
        await supply(result["missing"])
    raise NodeError(f"the node evaluates more than {MOST_FOUND_EXPRESSIONS} different expressions of its own")
