import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.scripts import Scripts, script
from engine.context.static_data import Change, Data, Kind
from engine.model.comparisons import canonical
from engine.model.conversion import as_text, shown, type_of
from engine.model.errors import NodeError
from engine.model.fields import get_field, set_field
from engine.model.javascript import UNDEFINED, round_trip, to_number
from engine.model.values import Item, Json, Outputs, paired, passed_on
from engine.model.workflow import Node
from engine.nodes.transform.remove_duplicates.parameters import (
    AGAINST_HISTORY,
    CLEAR_HISTORY,
    HIGHER_NUMBERS,
    NEW_VALUES,
    Version1,
    Version2,
)

_HISTORY = "seen"


class RemoveDuplicates1(NodeType[Version1]):
    """Keeps the first of the input items that are equal."""

    TYPE = "n8n-nodes-base.removeDuplicates"
    TITLE = "Remove Duplicates"
    VERSIONS = versions(Version1, 1, 1.1)

    async def execute(self, context: NodeContext) -> Outputs:
        return [await context.compute(_distinct, context, await self.resolve_once(context))]


class RemoveDuplicates2(NodeType[Version2]):
    """Keeps the first of the input items that are equal, or the items that no earlier execution has seen.

    When it compares with earlier executions, a second output gives the items that were seen before.
    """

    TYPE = RemoveDuplicates1.TYPE
    TITLE = RemoveDuplicates1.TITLE
    VERSIONS = versions(Version2, 2)
    OUTPUTS = ("kept", "discarded")

    def output_count(self, node: Node) -> int:
        return 2 if node.parameters.get("operation") == AGAINST_HISTORY else 1

    async def execute(self, context: NodeContext) -> Outputs:
        try:
            parameters = await self.resolve_once(context)
            if parameters.operation == AGAINST_HISTORY:
                return await _unseen(context, parameters)
            if parameters.operation == CLEAR_HISTORY:
                await context.update_static_data(_HISTORY, _kind(parameters), lambda _: ({}, None))
                return [passed_on(context.items)]
            return [await context.compute(_distinct, context, parameters)]
        except NodeError as error:
            return [context.fail_item(0, error)]


def _distinct(context: NodeContext, parameters: Version1 | Version2) -> list[Item]:
    dotted, names = not parameters.options.disable_dot_notation, _compared_fields(context.items, parameters)
    rows = [[get_field(item["json"], name, dotted) for name in names] for item in context.items]
    for place, name in enumerate(names):
        _check_comparable(name, [row[place] for row in rows], nulls_allowed=context.node.type_version > 1)
    firsts: dict[str, int] = {}
    for index, row in enumerate(rows):
        firsts.setdefault(canonical(row), index)
    if not parameters.options.remove_other_fields:
        return [paired(context.items[index], index) for index in firsts.values()]
    trimmed: list[Item] = []
    for index in firsts.values():
        trimmed.append({"json": {}, "pairedItem": {"item": index}})
        for name, value in zip(names, rows[index], strict=True):
            set_field(trimmed[-1]["json"], name, value, dotted)
    return trimmed


def _compared_fields(items: Sequence[Item], parameters: Version1 | Version2) -> list[str]:
    comparison = parameters.compare
    listed = parameters.fields_to_compare if comparison == "selectedFields" else parameters.fields_to_exclude
    if comparison != "allFields" and not listed:
        raise NodeError("name at least one field to compare or to exclude")
    if comparison == "selectedFields":
        return listed
    if comparison == "allFields" or parameters.options.disable_dot_notation:
        excluded = listed if comparison == "allFieldsExcept" else []
        return list({name: None for item in items for name in item["json"] if name not in excluded})
    return list({name: None for item in items for name in _fields_except(item["json"], listed)})


def _fields_except(fields: Mapping[str, Json], excluded: Sequence[str], prefix: str = "") -> Iterator[str]:
    for name, value in fields.items():
        path = prefix + name
        if isinstance(value, dict) and any(each.startswith(f"{path}.") for each in excluded):
            yield from _fields_except(value, excluded, f"{path}.")
        elif path not in excluded:
            yield path


def _check_comparable(name: str, values: Sequence[Json], nulls_allowed: bool) -> None:
    if any(value is UNDEFINED for value in values):
        raise NodeError(f"'{name}' field is missing from some input items")
    kinds = {type_of(value) for value in values if value is not None or not nulls_allowed}
    if len({"object" if kind in ("array", "null") else kind for kind in kinds}) > 1:
        raise NodeError(f"'{name}' isn't always the same type")


async def _unseen(context: NodeContext, parameters: Version2) -> Outputs:
    """Items with the same value stay together and go to the same output, in n8n's order: whole numbers first."""
    resolved = await context.resolve(parameters.value_to_compare())
    by_value: dict[str, list[int]] = {}
    for index in range(len(context.items)):
        by_value.setdefault(as_text(resolved[index]), []).append(index)
    groups: dict[str, list[int]] = round_trip(by_value)
    if parameters.logic == NEW_VALUES:
        change = _remember(list(groups), parameters.options.history_size)
    elif parameters.logic == HIGHER_NUMBERS:
        change = _raise_maximum("incrementalDedupeValue", [_number(text) for text in groups])
    else:
        change = _raise_maximum("dateDedupeValue", await _instants(context, groups))
    members = list(groups.values())
    new_and_seen = await context.update_static_data(_HISTORY, _kind(parameters), change)
    return [
        [paired(context.items[index], index) for group in each for index in members[group]] for each in new_and_seen
    ]


def _kind(parameters: Version2) -> Kind:
    return "node" if parameters.options.scope == "node" else "global"


def _remember(values: Sequence[str], size: int) -> Change:
    """Keeps digests of the `size` values that were seen last."""
    if len(values) > size:
        raise NodeError(f"the input has {len(values):,} different values, more than the history size of {size:,}")
    digests = [hashlib.sha256(ascii(value).encode()).hexdigest()[:24] for value in values]

    def change(stored: Data) -> tuple[Data, Json]:
        history = stored.get("digests", [])
        known, present = set(history), set(digests)
        new, seen = _split(range(len(digests)), lambda position: digests[position] not in known)
        kept = [*(each for each in history if each not in present), *digests][-size:]
        return {**stored, "digests": kept} if new else stored, [new, seen]

    return change


def _raise_maximum(name: str, values: Sequence[float]) -> Change:
    """A value is new if it is above the highest so far, which is stored under `name`."""

    def change(stored: Data) -> tuple[Data, Json]:
        positions = sorted(range(len(values)), key=values.__getitem__) if name in stored else range(len(values))
        new, seen = _split(positions, lambda position: values[position] > stored.get(name, -math.inf))
        return {**stored, name: max(values)} if new else stored, [new, seen]

    return change


def _split(positions: Sequence[int], is_new: Callable[[int], bool]) -> tuple[list[int], list[int]]:
    return [each for each in positions if is_new(each)], [each for each in positions if not is_new(each)]


def _number(text: str) -> float:
    if not text.strip() or not math.isfinite(number := to_number(text)):
        raise NodeError(f"the value to dedupe on must be a number, not {shown(text)}")
    return number


async def _instants(context: NodeContext, texts: Iterable[str]) -> list[float]:
    scripts = Scripts(context)
    calls = [scripts.call(script("instant", "read_loosely"), text, context.timezone) for text in texts]
    await scripts.run()
    return [call.result() for call in calls]


NODE_TYPES = [RemoveDuplicates1(), RemoveDuplicates2()]
