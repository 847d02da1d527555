"""Combining two inputs by matching fields. A hash join, so the time grows with the items and not with their pairs."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, starmap
from typing import TypeAlias

from engine.context.node_context import NodeContext
from engine.model.comparisons import canonical
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.javascript import UNDEFINED
from engine.model.values import Item, Json, dump_json, parse_json
from engine.nodes.flow.merge.clashes import Clashes
from engine.nodes.flow.merge.parameters import Merge3, MergeOptions, MergeParameters
from engine.threads import collect, compute_on

# For each field to match, the values that it may be taken for: itself first, and the loosest last.
_Key: TypeAlias = list[list[str]]
_BOOLEANS = {"1": True, "0": False, "true": True, "false": False}


async def joined(context: NodeContext, parameters: MergeParameters, left: list[Item], right: list[Item]) -> list[Item]:
    join, side = parameters.join_mode, parameters.output_data_from
    pairs = await _matches(context, parameters, left, right)
    matched = [set(await collect(pair[number] for pair in pairs)) for number in (0, 1)]
    rest_left = await compute_on(left, _unmatched, left, matched[0])
    rest_right = await compute_on(right, _unmatched, right, matched[1])
    if join == "keepNonMatches":
        if side == "both" and left and right:
            return await _marked(rest_left, "input1") + await _marked(rest_right, "input2")
        return {"both": left + right, "input1": rest_left, "input2": rest_right}[side]
    if join == "keepMatches" and side != "both":
        number = side == "input2"
        return [(left, right)[number][index] for index in sorted(matched[number])]
    clashes = Clashes.read(
        parameters.options.clash_handling, "preferInput1" if join == "enrichInput2" else "preferLast"
    )
    merged = await clashes.combine_all((left[one], right[other]) for one, other in pairs)
    match join:
        case "keepEverything":
            return merged + rest_left + rest_right
        case "enrichInput1":
            return merged + await clashes.combine_all((item, None) for item in rest_left)
        case "enrichInput2":
            return merged + await clashes.combine_all((None, item) for item in rest_right)
    return merged


async def _matches(
    context: NodeContext, parameters: MergeParameters, left: list[Item], right: list[Item]
) -> list[tuple[int, int]]:
    options = parameters.options
    left_names, right_names = _fields(parameters)
    left_keys = await compute_on(left, _keys, context, left, left_names, options)
    right_keys = await compute_on(right, _keys, context, right, right_names, options)
    candidates = await compute_on(right, _by_loosest, right_keys)
    pairs: list[tuple[int, int]] = []
    most = 1 if options.multiple_matches == "first" else None

    def match(one: int, key: _Key) -> None:
        alike = (other for other in candidates.get(_loosest(key), ()) if _alike(key, right_keys[other]))
        pairs.extend((one, other) for other in islice(alike, most))
        context.limits.check_item_count(len(pairs))

    await collect(starmap(match, left_keys.items()), right)
    return pairs


def _by_loosest(keys: dict[int, _Key]) -> dict[tuple[str, ...], list[int]]:
    indexes = defaultdict(list)
    for index, key in keys.items():
        indexes[_loosest(key)].append(index)
    return indexes


def _unmatched(items: list[Item], matched: set[int]) -> list[Item]:
    return [item for index, item in enumerate(items) if index not in matched]


def _fields(parameters: MergeParameters) -> tuple[list[str], list[str]]:
    if isinstance(parameters, Merge3) and not parameters.advanced:
        left = right = parameters.fields_to_match_string
    else:
        pairs = parameters.merge_by_fields
        left, right = [pair.field1 for pair in pairs], [pair.field2 for pair in pairs]
    if not (left and all(left) and all(right)):
        raise NodeError("name at least one field to match, in both inputs")
    return left, right


def _keys(context: NodeContext, items: list[Item], names: list[str], options: MergeOptions) -> dict[int, _Key]:
    """An item that lacks a field matches nothing."""
    dotted, fuzzy = not options.disable_dot_notation, options.fuzzy_compare
    keys = {}
    for index, item in enumerate(items):
        values = [get_field(item["json"], name, dotted) for name in names]
        if not any(value is UNDEFINED for value in values):
            keys[index] = [[canonical(each) for each in (_readings(value) if fuzzy else [value])] for value in values]
    if not keys and context.node.type_version == 2:
        raise NodeError(f"no item of one of the inputs has the fields to match: {', '.join(names)}")
    return keys


def _readings(value: Json) -> Iterator[Json]:
    yield value
    if value == "":
        yield None
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            parsed = parse_json(value)
            if isinstance(parsed, dict | list) or (isinstance(parsed, int | float) and dump_json(parsed) == value):
                yield parsed
    if isinstance(value, str | int) and (boolean := _BOOLEANS.get(str(value).lower())) is not None:
        yield boolean


def _loosest(key: _Key) -> tuple[str, ...]:
    return tuple(readings[-1] for readings in key)


def _alike(one: _Key, other: _Key) -> bool:
    return all(ours[0] in theirs or theirs[0] in ours for ours, theirs in zip(one, other, strict=True))


async def _marked(items: list[Item], source: str) -> list[Item]:
    return await collect({**item, "json": {**item["json"], "_source": source}} for item in items)
