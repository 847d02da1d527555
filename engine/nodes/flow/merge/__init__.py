from itertools import chain, product, zip_longest

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.errors import NodeError
from engine.model.values import Item, Outputs
from engine.model.workflow import Node
from engine.nodes.flow.merge.clashes import Clashes, combined, numbered_inputs
from engine.nodes.flow.merge.joins import joined
from engine.nodes.flow.merge.parameters import Merge2, Merge3, MergeParameters


class Merge(NodeType[MergeParameters]):
    """Makes one list of items from several inputs, once each has had its turn."""

    TYPE = "n8n-nodes-base.merge"
    TITLE = "Merge"
    VERSIONS = versions(Merge2, 2, 2.1) | versions(Merge3, 3, 3.1, 3.2)
    INPUTS = tuple(f"input {number}" for number in range(1, 11))

    def input_count(self, node: Node) -> int:
        parameters = self.parameters(node)
        return max(parameters.number_inputs or 0, 2) if isinstance(parameters, Merge3) else 2

    def required_inputs(self, node: Node) -> int:
        return 2 if self.parameters(node).uses(Merge3.output) else 0

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await self.resolve_once(context)
        declared = parameters.number_inputs if isinstance(parameters, Merge3) else None
        inputs = await numbered_inputs(context, max(declared or 0, 2))
        if parameters.mode == "append":
            return [list(chain(*inputs))]
        if parameters.mode == "chooseBranch":
            return [_chosen(parameters, inputs)]
        match parameters.combine_by:
            case "mergeByPosition" | "combineByPosition":
                return [await _by_position(parameters, inputs)]
            case "multiplex" | "combineAll":
                context.limits.check_item_count(len(inputs[0]) * len(inputs[1]))
                return [await _all_pairs(Clashes.read(parameters.options.clash_handling), inputs[0], inputs[1])]
        return [await joined(context, parameters, inputs[0], inputs[1])]


def _chosen(parameters: MergeParameters, inputs: list[list[Item]]) -> list[Item]:
    if parameters.output == "empty":
        return [combined(list(chain(*inputs)), {}, {})]
    if isinstance(parameters, Merge2):
        return inputs[parameters.output == "input2"]
    if (number := parameters.use_data_of_input) > len(inputs):
        raise NodeError(f"there is no input {number} to use: the node has {len(inputs)}")
    return inputs[number - 1]


async def _all_pairs(clashes: Clashes, left: list[Item], right: list[Item]) -> list[Item]:
    """The preferred input is the one that changes from item to item."""
    if clashes.preferred == 0:
        return await clashes.combine_all(pair[::-1] for pair in product(right, left))
    return await clashes.combine_all(product(left, right))


async def _by_position(parameters: MergeParameters, inputs: list[list[Item]]) -> list[Item]:
    if isinstance(parameters, Merge2) and not all(inputs):
        return list(chain(*inputs))
    clashes = Clashes.read(parameters.options.clash_handling, keep_unsuffixed=isinstance(parameters, Merge3))
    rows = zip_longest(*inputs) if parameters.options.include_unpaired else zip(*inputs, strict=False)
    return await clashes.combine_all(rows)


NODE_TYPES = [Merge()]
