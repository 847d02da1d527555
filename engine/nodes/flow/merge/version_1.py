"""Version 1 of Merge, whose modes and rules are all its own."""

from collections.abc import Sequence
from itertools import product, zip_longest

from engine.context.node_context import NodeContext
from engine.context.parameters import choice
from engine.model.fields import get_field
from engine.model.javascript import UNDEFINED, to_string
from engine.model.values import Item, Json
from engine.nodes.flow.merge.clashes import Clashes, combined

MODES = (
    "append",
    "keepKeyMatches",
    "mergeByIndex",
    "mergeByKey",
    "multiplex",
    "passThrough",
    "removeKeyMatches",
    "wait",
)
MODES_BY_KEY = ("keepKeyMatches", "mergeByKey", "removeKeyMatches")

_SECOND_WINS = Clashes(preferred=None, suffixes=False, keep_unsuffixed=False, deep=False, skip_empty=False)


async def merged(context: NodeContext, parameters: dict[str, Json], left: list[Item], right: list[Item]) -> list[Item]:
    mode = choice(parameters, "mode", *MODES)
    match mode:
        case "append":
            return left + right
        case "passThrough":
            return left if choice(parameters, "output", "input1", "input2") == "input1" else right
        case "wait":
            return [combined(left + right, {}, {})]
        case "multiplex":
            context.limits.check_item_count(len(left) * len(right))
            return await _SECOND_WINS.combine_all(product(left, right))
        case "mergeByIndex":
            lengths = {"left": len(left), "inner": min(len(left), len(right)), "outer": None}
            rows: Sequence[Sequence[Item | None]] = list(zip_longest(left, right))
            return await _SECOND_WINS.combine_all(rows[: lengths[choice(parameters, "join", *lengths)]])
    by_key = {_key(item, parameters.get("propertyName2")): item for item in right}
    by_key.pop(None, None)
    keyed = [(item, _key(item, parameters.get("propertyName1"))) for item in left]
    if mode != "mergeByKey":
        return [item for item, key in keyed if (key in by_key) == (mode == "keepKeyMatches")]
    overwrite = choice(parameters, "overwrite", "always", "blank", "undefined")
    return [
        _filled(item, by_key[key], overwrite, parameters.get("propertyName2")) if key in by_key else item
        for item, key in keyed
        if key is not None or not right
    ]


def _key(item: Item, name: str | None) -> str | None:
    value = get_field(item["json"], name or "")
    return None if value is UNDEFINED else to_string(value)


def _filled(item: Item, other: Item, overwrite: str, key_name: str | None) -> Item:
    fields = item["json"]
    taken = {
        name: value
        for name, value in other["json"].items()
        if name != key_name
        and (overwrite == "always" or name not in fields or (overwrite == "blank" and fields[name] in (None, "")))
    }
    return combined([item, other], fields | taken, item.get("binary", {}))
