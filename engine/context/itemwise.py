"""Nodes that treat each input item on its own."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.scripts import Scripts, deferred
from engine.model.errors import NodeError
from engine.model.parameters import Parameters
from engine.model.values import Item, Json, Outputs
from engine.model.workflow import Node

_Value = TypeVar("_Value")
_Declared = TypeVar("_Declared", bound=Parameters)

_ITEMS_PER_YIELD = 100


async def for_each_item(context: NodeContext, make: Callable[[int, Item], Iterable[Item]]) -> Outputs:
    """`make` gives new items for one input item. They are paired with it, and a failure is that item's alone."""
    output: list[Item] = []
    for index, item in enumerate(context.items):
        await _yield_to_event_loop(index)
        try:
            made = list(make(index, item))
        except NodeError as error:
            output += context.fail_item(index, error)
            continue
        for each in made:
            each["pairedItem"] = {"item": index}
        output += made
    return [output]


async def planned(
    context: NodeContext, plan: Callable[[int, Scripts], Callable[[], _Value]]
) -> list[Callable[[], _Value]]:
    """Collects the sandbox calls of all items from `plan`, runs them in batches, and gives a result reader for each."""
    scripts = Scripts(context)
    plans = []
    for index in range(len(context.items)):
        await _yield_to_event_loop(index)
        plans.append(deferred(plan, index, scripts))
    await scripts.run()
    return plans


async def _yield_to_event_loop(index: int) -> None:
    """Keeps a long input from holding up other executions, heartbeats and cancellation."""
    if index % _ITEMS_PER_YIELD == _ITEMS_PER_YIELD - 1:
        await asyncio.sleep(0)


async def cooperatively(values: Iterable[_Value]) -> AsyncIterator[_Value]:
    """Iterates, and lets other tasks run now and then."""
    for index, value in enumerate(values):
        await _yield_to_event_loop(index)
        yield value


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
