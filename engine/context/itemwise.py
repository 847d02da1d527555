"""Nodes that treat each input item on its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import starmap
from typing import TypeVar

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.scripts import Scripts, deferred
from engine.model.errors import NodeError
from engine.model.parameters import Parameters
from engine.model.values import Item, Json, Outputs
from engine.model.workflow import Node
from engine.threads import collect

_Value = TypeVar("_Value")
_Declared = TypeVar("_Declared", bound=Parameters)


async def for_each_item(
    context: NodeContext, make: Callable[[int, Item], Iterable[Item]], *, is_shallow: bool = False
) -> Outputs:
    """`make` gives new items for one input item. They are paired with it, and a failure is that item's alone.

    It may be called in a thread. If it `is_shallow`, it is quick even on a large item.
    """
    output: list[Item] = []

    def add(index: int, item: Item) -> None:
        try:
            made = list(make(index, item))
        except NodeError as error:
            output.extend(context.fail_item(index, error))
            return
        for each in made:
            each["pairedItem"] = {"item": index}
        output.extend(made)

    await (collect if is_shallow else context.collect)(starmap(add, enumerate(context.items)))
    return [output]


async def planned(
    context: NodeContext, plan: Callable[[int, Scripts], Callable[[], _Value]]
) -> list[Callable[[], _Value]]:
    """Collects the sandbox calls of all items from `plan`, runs them in batches, and gives a result reader for each."""
    scripts = Scripts(context)
    plans = await collect(deferred(plan, index, scripts) for index in range(len(context.items)))
    await scripts.run()
    return plans


def with_json(item: Item, fields: dict[str, Json]) -> Item:
    """A new item that keeps the files of `item`."""
    return {"json": fields, "binary": item["binary"]} if "binary" in item else {"json": fields}


class ItemwiseNode(NodeType[_Declared], ABC):
    """Makes any number of new items of each input item."""

    async def execute(self, context: NodeContext) -> Outputs:
        resolved = await self.resolve(context)
        return await for_each_item(context, lambda index, item: self.transform(context.node, resolved[index], item))

    @abstractmethod
    def transform(self, node: Node, parameters: _Declared, item: Item) -> Iterable[Item]:
        """The new items that take the place of `item`."""


class ScriptedNode(NodeType[_Declared], ABC):
    """Makes one new item of each input item, with help from the sandbox."""

    async def execute(self, context: NodeContext) -> Outputs:
        resolved = await self.resolve(context)
        plans = await planned(context, lambda at, scripts: self.plan(context, resolved[at], context.items[at], scripts))
        return await for_each_item(context, lambda index, _: [plans[index]()])

    @abstractmethod
    def plan(self, context: NodeContext, parameters: _Declared, item: Item, scripts: Scripts) -> Callable[[], Item]:
        """Plans the calls for one item, and returns what makes the new item from their results."""


def made_from(indexes: Iterable[int], fields: dict[str, Json]) -> Item:
    """One item that stands for several."""
    return {"json": fields, "pairedItem": [{"item": index} for index in indexes]}
