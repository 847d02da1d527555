"""Records what the MCP client's sessions gave. js/mcp.js asks for it."""

from collections.abc import Callable

from engine.context.node_context import NodeContext
from engine.context.tools import ToolCalls
from engine.history.calls import digest_of
from engine.hosting.values import expressions_of
from engine.model.errors import HandedOver
from engine.model.values import Json
from engine.threads import compute_on


class McpRecords:
    def __init__(self, context: NodeContext, calls: ToolCalls, hide: Callable[[Json], Json]) -> None:
        self._context = context
        self._calls = calls
        self._hide = hide

    def tools(self, asked: Json) -> Json:
        """The recorded list, if there is one. With expressions, each item may have a server of its own."""
        context, steps = self._context, self._context.steps
        node = context.workflow.nodes[asked["node"]]
        item = asked["item"] if expressions_of([node]) else None
        key = context.scoped(digest_of([node.name, node.parameters, node.credentials, item, asked["cursor"]])[:32])
        if record := steps.records.get(key):
            return record["outcome"]["result"]
        if (found := asked.get("list")) and found["tools"]:  # an empty one fails the node
            steps.finish(key, f"the tools of {node.name}", "value", {"result": found})
        return found

    def begin(self, asked: Json) -> Json:
        """The package hears this only once the call's start is committed."""
        if self._context.is_handing_over:
            raise HandedOver
        key, outcome = self._calls.begin(asked["node"], asked["arguments"], asked["item"])
        return {"key": key, "outcome": outcome}

    async def finish(self, asked: Json) -> Json:
        """A failure may quote the client's secret, so the package is handed what the log holds, and not what came."""
        outcome = asked["outcome"]
        if "error" in outcome or outcome["result"].get("isError"):
            outcome = await compute_on(outcome, self._hide, outcome)
        return self._calls.finish(asked["key"], asked["node"], asked["arguments"], outcome)
