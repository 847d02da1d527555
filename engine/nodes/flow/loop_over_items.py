"""Loop Over Items: sends its input out in batches, one each time the last comes back.

It keeps no items. Each run notes only how far it has got, and the items are read where earlier runs found them, so
the log and the time grow in line with the number of turns.
"""

import math
from collections.abc import Iterator

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import unsupported_options, whole_number
from engine.history.agenda import Source
from engine.model.parameters import is_expression
from engine.model.values import Item, Json, Outputs
from engine.model.workflow import Node, Workflow


class LoopOverItems(NodeType):
    TYPE = "n8n-nodes-base.splitInBatches"
    VERSIONS = (1, 2, 3)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from unsupported_options(node.parameters.get("options", {}), ("reset",))
        if not is_expression(size := node.parameters.get("batchSize", 1)):
            _batch_size(size.removeprefix("=") if isinstance(size, str) else size)

    def output_count(self, node: Node) -> int:
        return 1 if node.type_version == 1 else 2

    async def execute(self, context: NodeContext) -> Outputs:
        version, earlier = context.node.type_version, context.earlier_runs
        parameters = await context.resolve_once(context.node.parameters)
        size = _batch_size(parameters.get("batchSize", 1 if version == 3 else 10))
        last = earlier[-1].note if earlier and not parameters.get("options", {}).get("reset") else None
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


def _batch_size(value: Json) -> int:
    """A share of the items, such as `{{ $input.all().length / 2 }}`, is rounded down."""
    return whole_number(int(value) if isinstance(value, float) and value > 1 else value, "the batch size", 1)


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
