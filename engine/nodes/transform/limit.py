import sys

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.conversion import convert
from engine.model.javascript import UNDEFINED
from engine.model.parameters import Choice, Integer, Parameters
from engine.model.values import Json, Outputs, paired
from engine.threads import collect


class _Count(Integer):
    """As in n8n, undefined is no limit, null is none at all, and a fraction is cut off."""

    def read(self, value: Json, parameters: Parameters) -> int:
        if value is UNDEFINED:
            return sys.maxsize
        return super().read(int(convert(value, "number", "the number of items") or 0), parameters)


class LimitParameters(Parameters):
    max_items = _Count("How many items to keep.", 1)
    keep = Choice("Which end of the input to keep.", "firstItems", "lastItems")


class Limit(NodeType[LimitParameters]):
    """Keeps the first or the last items."""

    TYPE = "n8n-nodes-base.limit"
    TITLE = "Limit"
    VERSIONS = versions(LimitParameters, 1)

    async def execute(self, context: NodeContext) -> Outputs:
        parameters, total = await self.resolve_once(context, keep_undefined=True), len(context.items)
        count = min(total, parameters.max_items)
        start = 0 if parameters.keep == "firstItems" else total - count
        return [await collect(paired(context.items[index], index) for index in range(start, start + count))]


NODE_TYPES = [Limit()]
