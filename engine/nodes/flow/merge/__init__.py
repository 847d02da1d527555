"""Merge: makes one list of items from several inputs. The agenda decides when it runs."""

from collections.abc import Iterator
from itertools import chain, product, zip_longest

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import (
    check_choice,
    choice,
    in_use,
    needed_by,
    require,
    unsupported_options,
    whole_number,
)
from engine.model.errors import NodeError
from engine.model.values import Item, Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.flow.merge import version_1
from engine.nodes.flow.merge.clashes import Clashes, combined
from engine.nodes.flow.merge.joins import JOINS, joined

_OPTIONS = ("clashHandling", "disableDotNotation", "fuzzyCompare", "includeUnpaired", "multipleMatches")
_SQL_OPTIONS = ("emptyQueryResult", "queryParameters")  # left behind by that mode, which is refused itself
_NEEDS = {
    "append": ("numberInputs",),
    "chooseBranch": ("numberInputs", "output", "useDataOfInput"),
    "position": ("numberInputs", "options"),
    "all": ("options",),
    "fields": ("advanced", "joinMode", "options"),
}
_COMBINATIONS = {
    2: ("combinationMode", {"mergeByFields": "fields", "mergeByPosition": "position", "multiplex": "all"}),
    3: ("combineBy", {"combineByFields": "fields", "combineByPosition": "position", "combineAll": "all"}),
}


class Merge(NodeType):
    TYPE = "n8n-nodes-base.merge"
    VERSIONS = (1, 2, 2.1, 3, 3.1, 3.2)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        if node.type_version == 1:
            if choice(node.parameters, "mode", *version_1.MODES) in version_1.MODES_BY_KEY:
                require(node.parameters, "propertyName1", "propertyName2")
        elif _mode(node) == "fields":
            check_choice(node.parameters, "joinMode", *JOINS)
            check_choice(_parameters_in_use(node), "outputDataFrom", "both", "input1", "input2")
        elif _mode(node) == "chooseBranch" and node.type_version >= 3:
            check_choice(node.parameters, "output", "specifiedInput", "empty")
        yield from unsupported_options(_parameters_in_use(node).get("options", {}), _OPTIONS + _SQL_OPTIONS)

    def required_inputs(self, node: Node) -> int:
        return 2 if node.parameters.get("mode") in ("chooseBranch", "=chooseBranch") else 0

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await context.resolve_once(_parameters_in_use(context.node))
        inputs = _inputs(context, parameters)
        if context.node.type_version == 1:
            return [await version_1.merged(context, parameters, inputs[0], inputs[1])]
        options = parameters.get("options", {})
        match _mode(context.node):
            case "append":
                return [list(chain(*inputs))]
            case "chooseBranch":
                return [_chosen(context.node, parameters, inputs)]
            case "position":
                return [await _by_position(context.node, options, inputs)]
            case "all":
                context.limits.check_item_count(len(inputs[0]) * len(inputs[1]))
                return [await _all_pairs(Clashes.read(options), inputs[0], inputs[1])]
        return [await joined(context, parameters, inputs[0], inputs[1])]


def _mode(node: Node) -> str:
    mode = choice(node.parameters, "mode", "append", "combine", "chooseBranch")
    name, kinds = _COMBINATIONS[int(node.type_version)]
    return kinds[choice(node.parameters, name, *kinds)] if mode == "combine" else mode


def _parameters_in_use(node: Node) -> dict[str, Json]:
    version, parameters = node.type_version, node.parameters
    if version == 1:
        keys = (
            ["propertyName1", "propertyName2"]
            if choice(parameters, "mode", *version_1.MODES) in version_1.MODES_BY_KEY
            else []
        )
        return in_use(parameters, "mode", "join", "output", "overwrite", *keys)
    names = [name for name in _NEEDS[_mode(node)] if version >= 3 or name != "numberInputs"]
    if _mode(node) == "fields":
        names.append("mergeByFields" if version < 3 or parameters.get("advanced") else "fieldsToMatchString")
        sides = {join: ["outputDataFrom"] for join in ("keepMatches", "keepNonMatches")}
        names += needed_by({"joinMode": JOINS[0]} | parameters, "joinMode", sides)
    return in_use(parameters, *names)


def _inputs(context: NodeContext, parameters: dict[str, Json]) -> list[list[Item]]:
    count = whole_number(parameters.get("numberInputs") or 2, "the number of inputs", 2, 10)
    sources = [*context.sources, *[None] * (count - len(context.sources))]
    return [
        [
            {**item, "pairedItem": {"item": index, "input": number}}
            for index, item in enumerate(context.items_at(source))
        ]
        for number, source in enumerate(sources)
    ]


def _chosen(node: Node, parameters: dict[str, Json], inputs: list[list[Item]]) -> list[Item]:
    if parameters.get("output") == "empty":
        return [combined(list(chain(*inputs)), {}, {})]
    if node.type_version < 3:
        return inputs[choice(parameters, "output", "input1", "input2") == "input2"]
    number = whole_number(parameters.get("useDataOfInput", 1), "the input to use", 1)
    if number > len(inputs):
        raise NodeError(f"there is no input {number} to use: the node has {len(inputs)}")
    return inputs[number - 1]


async def _all_pairs(clashes: Clashes, left: list[Item], right: list[Item]) -> list[Item]:
    """The preferred input is the one that changes from item to item."""
    if clashes.preferred == 0:
        return await clashes.combine_all(pair[::-1] for pair in product(right, left))
    return await clashes.combine_all(product(left, right))


async def _by_position(node: Node, options: dict[str, Json], inputs: list[list[Item]]) -> list[Item]:
    if node.type_version < 3 and not all(inputs):
        return list(chain(*inputs))
    clashes = Clashes.read(options, keep_unsuffixed=node.type_version >= 3)
    rows = zip_longest(*inputs) if options.get("includeUnpaired") else zip(*inputs, strict=False)
    return await clashes.combine_all(rows)


NODE_TYPES = [Merge()]
