"""Version 1 of Merge, whose modes and rules are all its own."""

from collections.abc import Sequence
from itertools import product, zip_longest

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.fields import get_field
from engine.model.javascript import UNDEFINED, to_string
from engine.model.parameters import Choice, Parameters, Text
from engine.model.values import Item, Outputs
from engine.nodes.flow.merge.clashes import Clashes, combined, numbered_inputs
from engine.threads import compute_on

_SECOND_WINS = Clashes(preferred=None, suffixes=False, keep_unsuffixed=False, deep=False, skip_empty=False)


class Merge1(Parameters):
    mode = Choice(
        "How the two inputs become one.",
        *(
            "append",
            "keepKeyMatches",
            "mergeByIndex",
            "mergeByKey",
            "multiplex",
            "passThrough",
            "removeKeyMatches",
            "wait",
        ),
        fixed=True,
    )
    _by_key = mode.is_("keepKeyMatches", "mergeByKey", "removeKeyMatches")
    property_name1 = Text("The key's field in the first input.", required="as written", when=_by_key)
    property_name2 = Text("The key's field in the second input.", required="as written", when=_by_key)
    join = Choice("Whose length the output has.", "left", "inner", "outer", when=mode.is_("mergeByIndex"), strict=False)
    output = Choice("The input to pass on.", "input1", "input2", when=mode.is_("passThrough"), strict=False)
    overwrite = Choice(
        "Which values of the first input the second replaces.",
        "always",
        "blank",
        "undefined",
        when=mode.is_("mergeByKey"),
        strict=False,
    )


class OldMerge(NodeType[Merge1]):
    """Makes one list of items from two inputs."""

    TYPE = "n8n-nodes-base.merge"
    TITLE = "Merge"
    VERSIONS = versions(Merge1, 1)
    INPUTS = ("input 1", "input 2")

    async def execute(self, context: NodeContext) -> Outputs:
        left, right, *_ = await numbered_inputs(context)
        return [await _merged(context, await self.resolve_once(context), left, right)]


async def _merged(context: NodeContext, parameters: Merge1, left: list[Item], right: list[Item]) -> list[Item]:
    match parameters.mode:
        case "append":
            return left + right
        case "passThrough":
            return left if parameters.output == "input1" else right
        case "wait":
            return [combined(left + right, {}, {})]
        case "multiplex":
            context.limits.check_item_count(len(left) * len(right))
            return await _SECOND_WINS.combine_all(product(left, right))
        case "mergeByIndex":
            lengths = {"left": len(left), "inner": min(len(left), len(right)), "outer": None}
            rows: Sequence[Sequence[Item | None]] = list(zip_longest(left, right))
            return await _SECOND_WINS.combine_all(rows[: lengths[parameters.join]])
    return await compute_on([left, right], _by_key, parameters, left, right)


def _by_key(parameters: Merge1, left: list[Item], right: list[Item]) -> list[Item]:
    mode, left_name, right_name = parameters.mode, parameters.property_name1, parameters.property_name2
    by_key = {_key(item, right_name): item for item in right}
    by_key.pop(None, None)
    keyed = [(item, _key(item, left_name)) for item in left]
    if mode != "mergeByKey":
        return [item for item, key in keyed if (key in by_key) == (mode == "keepKeyMatches")]
    return [
        _filled(item, by_key[key], parameters.overwrite, right_name) if key in by_key else item
        for item, key in keyed
        if key is not None or not right
    ]


def _key(item: Item, name: str) -> str | None:
    value = get_field(item["json"], name)
    return None if value is UNDEFINED else to_string(value)


def _filled(item: Item, other: Item, overwrite: str, key_name: str) -> Item:
    fields = item["json"]
    taken = {
        name: value
        for name, value in other["json"].items()
        if name != key_name
        and (overwrite == "always" or name not in fields or (overwrite == "blank" and fields[name] in (None, "")))
    }
    return combined([item, other], fields | taken, item.get("binary", {}))


NODE_TYPES = [OldMerge()]
