"""The tools that an MCP Server Trigger offers, and the checking of their arguments."""

from collections.abc import AsyncIterator
from itertools import islice
from typing import NamedTuple

from engine.context.tools import TOOL, Tool, ToolSpec
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.model.workflow import Node, Workflow
from engine.nodes.mcp.hosted import Context, described_by_host

_ONE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}}
_MOST_MISTAKES = 5
_LONGEST_MISTAKE = 200


class Offer(NamedTuple):
    node: str
    name: str
    description: str
    schema: Json
    is_hosted: bool  # a package's code describes and runs it

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.schema)


async def list_offers(context: Context) -> list[Offer]:
    found: dict[str, Offer] = {}
    for is_hosted in (False, True):
        async for offer in _offers(context, is_hosted):
            if (other := found.setdefault(offer.name, offer)) is not offer:
                raise NodeError(f'the nodes "{other.node}" and "{offer.node}" both offer a tool named "{offer.name}"')
    return list(found.values())


async def find_offer(context: Context, name: Json) -> Offer | None:
    """It asks about no other tool than it must, so one that is broken does not fail the calls of the others."""
    for node in connected_tools(context.workflow, context.node):
        if isinstance(tool := context.type_of(node), Tool) and tool.spec(node).name == name:
            return await _own_offer(context, node, tool)
    return await anext((offer async for offer in _offers(context, is_hosted=True) if offer.name == name), None)


def connected_tools(workflow: Workflow, trigger: Node) -> list[Node]:
    names = (each.source for each in workflow.connections if each.kind == TOOL and each.target == trigger.name)
    return [node for name in dict.fromkeys(names) if (node := workflow.nodes.get(name)) and not node.disabled]


async def _offers(context: Context, is_hosted: bool) -> AsyncIterator[Offer]:
    for node in connected_tools(context.workflow, context.node):
        if isinstance(tool := context.type_of(node), Tool):
            if not is_hosted:
                yield await _own_offer(context, node, tool)
        elif is_hosted:
            for spec in await described_by_host(context, node):
                yield Offer(node.name, *spec, is_hosted=True)


async def _own_offer(context: Context, node: Node, tool: Tool) -> Offer:
    name, description, schema = await tool.current_spec(node, context.published) or tool.spec(node)
    description = as_text((await context.resolve(description, [0]))[0])
    return Offer(node.name, name, description, {**schema, "type": "object"} if schema else _ONE_TEXT, is_hosted=False)


def check_arguments(offer: Offer, arguments: Json) -> None:
    import jsonschema_rs  # few instances ever need it

    try:
        validator = jsonschema_rs.validator_for(offer.schema, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise NodeError(f"the tool's schema is not valid: {_first_line(error)}") from None
    try:
        errors = list(islice(validator.iter_errors(arguments), _MOST_MISTAKES))
    except ValueError as error:  # such as for a lone surrogate
        raise NodeError(f"the arguments cannot be checked: {_first_line(error)}") from None
    if errors:
        mistakes = (
            ": ".join(filter(None, [".".join(map(str, each.instance_path)), _first_line(each)])) for each in errors
        )
        raise NodeError(f"the arguments do not fit the tool's schema: {'; '.join(mistakes)}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:_LONGEST_MISTAKE]
