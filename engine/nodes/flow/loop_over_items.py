"""A loop keeps no items. Each run notes only how far it has got, and the items are read where earlier runs found them,
so the log and the time grow in line with the number of turns.
"""

import math

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.history.agenda import Source
from engine.model.parameters import (
    Flag,
    Integer,
    Options,
    Parameters,
)
from engine.model.values import Item, Json, Outputs
from engine.model.workflow import Node


class _BatchSize(Integer):
    """A share of the items, such as `{{ $input.all().length / 2 }}`, is rounded down."""

    def __init__(self, default: int) -> None:
        super().__init__("How many items go out at a time.", default, least=1, required=True)

    def read(self, value: Json, parameters: Parameters) -> int:
        return super().read(int(value) if isinstance(value, float) and value > 1 else value, parameters)


class LoopOptions(Parameters):
    reset = Flag("Starts over with the items that have just arrived.")


class LoopParameters(Parameters):
    batch_size = _BatchSize(1)
    options = Options(LoopOptions, fixed=True)


class OldLoopParameters(LoopParameters):
    batch_size = _BatchSize(10)


class LoopOverItems(NodeType[LoopParameters]):
    """Sends its input out in batches, one each time that the last comes back, and then all that came back.

    Version 2 has its outputs in the other order, and version 1 has only `loop`.
    """

    TYPE = "n8n-nodes-base.splitInBatches"
    TITLE = "Loop Over Items"
    VERSIONS = versions(OldLoopParameters, 1, 2) | versions(LoopParameters, 3)
    OUTPUTS = ("done", "loop")

    def output_count(self, node: Node) -> int:
        return 1 if node.type_version == 1 else 2

    async def execute(self, context: NodeContext) -> Outputs:
        version, earlier = context.node.type_version, context.earlier_runs
        parameters = await self.resolve_once(context)
        size = parameters.batch_size
        last = earlier[-1].note if earlier and not parameters.options.reset else None
        turn, sent = (last["currentRunIndex"] + 1, last["itemsSent"]) if last else (0, 0)
        source = earlier[-turn].sources[0] if turn else context.sources[0]
        total = len(context.items_at(source))
        batch = _items(context, source, slice(sent, sent + size))
        context.note = {
            "currentRunIndex": turn,
            "maxRunIndex": last["maxRunIndex"] if last else math.ceil(total / size),
            "itemsSent": sent + len(batch),
            "noItemsLeft": sent + len(batch) == total,
            "done": not batch,
        }
        if version == 1:
            return [batch] if batch else []
        done: list[Item] = []
        if not batch:
            for each in [*(run.sources[0] for run in earlier[len(earlier) - turn + 1 :]), context.sources[0]]:
                done += _items(context, each, slice(None))
        return [done, batch] if version == 3 else [batch, done]


def _items(context: NodeContext, source: Source | None, part: slice) -> list[Item]:
    if source is None:
        return []
    items = context.items_at(source)
    found_at = {"previousNode": source.node, "previousNodeRun": source.run, "previousNodeOutput": source.output}
    return [
        {**items[index], "pairedItem": {"item": index, "sourceOverwrite": found_at}}
        for index in range(len(items))[part]
    ]


NODE_TYPES = [LoopOverItems()]
