"""The conditions of If, Filter and Switch.

Some comparisons need the sandbox, so a condition is first prepared for every item and only then asked. Nothing fails
before it is asked: a condition that is never reached may well be wrong for that item.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from engine.context.itemwise import planned
from engine.context.node_context import NodeContext
from engine.context.node_type import Declared, NodeType
from engine.context.scripts import Scripts
from engine.model.errors import NodeError
from engine.model.values import Item, Outputs, paired
from engine.threads import collect

Test: TypeAlias = Callable[[], bool]
Router: TypeAlias = Callable[[], Iterable[int]]


def combined(tests: Sequence[Test], needs_all: bool) -> Test:
    if len(tests) == 1:
        return tests[0]
    return lambda: (all if needs_all else any)(test() for test in tests)


async def route(
    context: NodeContext,
    node_type: NodeType[Declared],
    count: int,
    prepare: Callable[[Declared, Scripts], Router],
    failures_to: int | None = None,
) -> Outputs:
    """Sends each item to those of `count` outputs that its router names.

    If the node continues on errors, an item that fails goes unchanged to `failures_to`, where that is given.
    """
    resolved = await node_type.resolve(context, keep_undefined=True, keep_nan=True)
    routers = await planned(context, lambda index, scripts: prepare(resolved[index], scripts))
    outputs: Outputs = [[] for _ in range(max(count, 1))]

    def send(index: int, item: Item, router: Router) -> None:
        try:
            for output in router():
                outputs[output].append(paired(item, index))
        except NodeError as error:
            if failures_to is None or context.fails_node(error):
                outputs[0] += context.fail_item(index, error)
            else:
                outputs[failures_to].append(paired(item, index))

    await collect(map(send, range(len(routers)), context.items, routers))
    return outputs
