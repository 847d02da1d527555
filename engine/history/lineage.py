"""Which item of an earlier node an item was made from. This is what `$('Node').item` means."""

from typing import NamedTuple, TypeAlias

from engine.history.agenda import Source
from engine.history.state import Execution
from engine.model.errors import NodeError
from engine.model.values import Item, Json


class ItemAddress(NamedTuple):
    """Where one item is."""

    node: str
    run: int
    output: int
    item: int


# No place, the one place, or any two of several.
_Origins: TypeAlias = tuple[ItemAddress, ...]


class Lineage:
    """Follows `pairedItem` back through one execution.

    Finished runs never change, so it remembers what it found for the items that many paths cross: those of a loop's
    later turns, and those made from several items. That keeps the cost linear in both turns and items.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[str, ItemAddress], _Origins] = {}

    def origin(self, execution: Execution, start: ItemAddress, node: str) -> ItemAddress:
        origins = self.origins(execution, start, node)
        if len(origins) == 1:
            return origins[0]
        cause = "several of its items" if origins else "none of its items"
        raise NodeError(
            f'cannot tell which item of "{node}" is meant: the current item leads back to {cause}. '
            "Use first(), last() or all() instead, or set pairedItem in the Code node that made the item"
        )

    def origins(self, execution: Execution, start: ItemAddress, node: str) -> _Origins:
        found: dict[ItemAddress, _Origins] = {}
        # A place is visited twice: on the way back, and again once its parents are done.
        stack: list[tuple[ItemAddress, list[ItemAddress] | None]] = [(start, None)]
        while stack:
            place, parents = stack.pop()
            if parents is not None:
                found[place] = tuple({origin for parent in parents for origin in found.get(parent, ())})[:2]
                if place.run or len(parents) > 1:
                    self._known[node, place] = found[place]
            elif place.node == node:
                found[place] = (place,)
            elif (known := self._known.get((node, place))) is not None:
                found[place] = known
            elif place not in found:
                found[place] = ()
                parents = _parents(execution, place)
                stack.append((place, parents))
                stack.extend((parent, None) for parent in parents)
        return found[start]


def item_at(execution: Execution, place: ItemAddress) -> Item:
    return execution.items_at(Source(place.node, place.run, place.output))[place.item]


def _parents(execution: Execution, place: ItemAddress) -> list[ItemAddress]:
    sources = execution.runs_by_node[place.node][place.run].sources
    pairings: Json = item_at(execution, place).get("pairedItem", [])
    parents = []
    for pairing in pairings if isinstance(pairings, list) else [pairings]:
        source = _source_of(pairing, sources)
        if source and 0 <= pairing["item"] < len(execution.items_at(source)):
            parents.append(ItemAddress(*source, pairing["item"]))
    return parents


def _source_of(pairing: Json, sources: tuple[Source | None, ...]) -> Source | None:
    # A node that holds items from one run to the next, as Loop Over Items does, says where they came from.
    if held := pairing.get("sourceOverwrite"):
        return Source(held["previousNode"], held.get("previousNodeRun", 0), held.get("previousNodeOutput", 0))
    number = pairing.get("input", 0)
    return sources[number] if 0 <= number < len(sources) else None
