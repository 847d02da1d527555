"""Limit: keeps the first or the last items."""

from collections.abc import Iterable

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, whole_number
from engine.model.conversion import convert
from engine.model.javascript import UNDEFINED
from engine.model.values import Outputs, paired
from engine.model.workflow import Node, Workflow

_ENDS = ("firstItems", "lastItems")


class Limit(NodeType):
    TYPE = "n8n-nodes-base.limit"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[str]:
        check_choice(node.parameters, "keep", *_ENDS)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await context.resolve_once(context.node.parameters, keep_undefined=True)
        total, written = len(context.items), parameters.get("maxItems", 1)
        asked = total if written is UNDEFINED else convert(written, "number", "the number of items")
        count = min(total, whole_number(int(asked or 0), "the number of items", 0))
        start = 0 if choice(parameters, "keep", *_ENDS) == "firstItems" else total - count
        return [[paired(context.items[index], index) for index in range(start, start + count)]]


NODE_TYPES = [Limit()]
