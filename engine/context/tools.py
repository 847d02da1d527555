"""Nodes that an agent, or a client of MCP, uses as tools. Each use is a step of the run of the node that asked."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from contextvars import ContextVar
from typing import NamedTuple

from engine.context.node_context import NodeContext
from engine.context.runtime import FindPublished
from engine.context.tool_context import ToolContext
from engine.history.calls import digest_of
from engine.history.events import Outcome
from engine.model.errors import FatalError, NodeError
from engine.model.values import Json
from engine.model.workflow import Node

TOOL = "ai_tool"  # the kind of connection

_LONGEST_NAME = 64

# The key of the package's own tool on whose behalf this task answers the host. Other tools have a context.
hosted_tool = ContextVar[str | None]("hosted_tool", default=None)


class ToolSpec(NamedTuple):
    name: str
    description: str  # which may be an expression
    schema: Json  # of its arguments; None if it takes one text, as the argument `input`


class Tool(ABC):
    """A node type that runs in this process, whatever asks for it."""

    @abstractmethod
    def spec(self, node: Node) -> ToolSpec:
        """Raises NodeError for parameters that make no sense."""

    @abstractmethod
    async def use(self, context: ToolContext) -> Json:
        """Gives text, an object, or a list of objects."""

    async def current_spec(self, node: Node, published: FindPublished) -> ToolSpec | None:
        """For a tool that another workflow describes. Its `spec` has only the right name."""
        return None

    def as_run(self, node: Node) -> Node:
        """What `use` finds as the node of its context."""
        return node


def tool_name(node: Node) -> str:
    """As models' APIs allow it."""
    name = re.sub(r"[^a-zA-Z0-9_-]+", "_", node.name)
    return name[:_LONGEST_NAME].rstrip("_-") if len(name) > _LONGEST_NAME else name


class ToolCalls:
    """For one run of a node's code. A call's key is its digest, so a replay may make them in another order."""

    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._repeats: Counter[str] = Counter()
        self._failed: list[str] = []

    async def use(self, name: str, arguments: Json, item: int, tool: Tool | None = None) -> Outcome:
        """A failure is an outcome too, since whoever asked is told of it and goes on. `tool` is by default its type."""
        key, recorded = self.begin(name, arguments, item)
        outcome = recorded or self.finish(key, name, arguments, await self._outcome(name, tool, key, arguments, item))
        if "error" in outcome:
            self._failed.append(key)
        return outcome

    async def _outcome(self, name: str, tool: Tool | None, key: str, arguments: Json, item: int) -> Outcome:
        node = self._context.workflow.nodes[name]
        try:
            return {"result": await self._tries(node, tool or self._context.type_of(node), key, arguments, item)}
        except FatalError:
            raise
        except NodeError as error:
            return {"error": {"message": str(error)}}

    def begin(self, name: str, arguments: Json, item: int) -> tuple[str, Outcome | None]:
        """Gives the call's key, and its outcome if it has one already."""
        digest = digest_of([name, arguments, item])[:24]
        key = self._context.scoped(f"{digest}.{self._repeats[digest]}")
        self._repeats[digest] += 1
        return key, self._context.steps.start_tool(key, name, hosted_tool.get() or self._context.tool_key)

    def finish(self, key: str, name: str, arguments: Json, outcome: Outcome) -> Outcome:
        self._context.steps.finish_tool(key, name, {**outcome, "input": arguments})
        return outcome

    def reopen_failed(self) -> None:
        """For a node that fails with its tool, so that a retry uses that again."""
        self._context.steps.reopen(self._failed)

    async def _tries(self, node: Node, tool: object, key: str, arguments: Json, item: int) -> Json:
        """One that has changed something outside gets no other try, which would change it again."""
        if not isinstance(tool, Tool):
            raise NodeError(f'the node "{node.name}" is no tool')
        for number in range(1, node.tries + 1):
            context = ToolContext(self._context, tool.as_run(node), key, number, arguments, item)
            try:
                return await tool.use(context)
            except NodeError as error:
                if number == node.tries or isinstance(error, FatalError) or context.has_written:
                    raise
            await context.wait("retry", context.now() + node.seconds_after_try(number))
        raise AssertionError("the last try raises")
