"""Answers what an agent asks for besides requests: the use of a tool, and sending its text to the caller."""

import functools
from collections.abc import Awaitable, Callable

from engine.context.node_context import NodeContext
from engine.context.tool_context import ToolContext
from engine.context.tools import ToolCalls, hosted_tool
from engine.hosting.secrets import KnownSecrets
from engine.hosting.values import expressions_of
from engine.model.values import Json, dump_json
from engine.nodes.packaged.mcp import McpRecords
from engine.nodes.packaged.recording import RecordingGateway
from engine.nodes.packaged.sub_nodes import sub_nodes_of

Evaluate = Callable[[NodeContext, list[str]], Awaitable[dict[str, list[Json]]]]


class AgentGateway(RecordingGateway):
    def __init__(
        self, context: NodeContext, secrets: KnownSecrets, before_effect: Callable[[], None], evaluate: Evaluate
    ) -> None:
        super().__init__(context, secrets, before_effect)
        self._evaluate = evaluate
        context.restart_stream()

    @functools.cached_property
    def _tools(self) -> ToolCalls:
        return ToolCalls(self._node)

    @functools.cached_property
    def _mcp(self) -> McpRecords:
        return McpRecords(self._node, self._tools, self.hide)

    async def answer(self, kind: str, asked: Json) -> Json:
        hosted_tool.set(asked.get("within"))
        match kind:
            case "stream":
                self._node.stream_live(f"{dump_json(self.hide(asked) if asked['type'] == 'error' else asked)}\n")
            case "tool":
                self._before_effect()
                return await self._tools.use(asked["node"], asked["arguments"], asked["item"])
            case "toolStart":
                return await self._start_hosted_tool(asked["node"], asked.get("arguments"), asked["item"])
            case "toolEnd":
                outcome = self.hide(asked["outcome"]) if "error" in asked["outcome"] else asked["outcome"]
                self._tools.finish(asked["key"], asked["node"], asked.get("arguments"), outcome)
            case "mcpList":
                return self._mcp.tools(asked)
            case "mcpCall":
                self._before_effect()
                return self._mcp.begin(asked)
            case "mcpResult":
                return await self._mcp.finish(asked)
            case _:
                return await super().answer(kind, asked)
        return None

    async def _start_hosted_tool(self, name: str, arguments: Json, item: int) -> Json:
        context, values = self._node, {}
        key, outcome = self._tools.begin(name, arguments, item)
        if (node := context.workflow.nodes.get(name)) and isinstance(arguments, dict):
            reading = [each for each in expressions_of([node, *sub_nodes_of(context, name).hosted]) if _reads_ai(each)]
            values = await self._evaluate(ToolContext(context, node, key, 1, arguments, item), reading)
        self._before_effect()
        return {"key": key, "outcome": outcome, "values": values}


def _reads_ai(expression: str) -> bool:
    return "$fromai" in expression.lower()
