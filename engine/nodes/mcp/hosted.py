"""A package's own tools, such as Calculator. Only their code knows their names and their schemas."""

from collections.abc import Callable
from typing import Any, TypeAlias

from engine.context.node_context import NodeContext
from engine.context.runtime import Runtime
from engine.context.tool_context import ToolContext
from engine.context.tools import Tool, ToolSpec
from engine.context.triggers.context import TriggerContext
from engine.hosting.gateway import Gateway
from engine.hosting.start import workflow_for_host
from engine.hosting.tasks import perform
from engine.hosting.values import expressions_of, outcomes_of
from engine.http import Request, Result
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.model.workflow import Node, Workflow
from engine.nodes.packaged.node import PackagedNode
from engine.nodes.packaged.running import NodeRun
from engine.nodes.packaged.sub_nodes import stand_in_for, sub_nodes_of


class ListingContext(TriggerContext):
    """For listing tools, which starts no execution."""

    def __init__(self, workflow: Workflow, node: Node, runtime: Runtime, type_of: Callable[[Node], Any]) -> None:
        super().__init__(workflow, node, runtime)
        self.type_of = type_of
        self.published = runtime.published
        self.timezone = workflow.timezone(runtime.timezone)
        self.public_url = runtime.public_url


Context: TypeAlias = NodeContext | ListingContext


async def described_by_host(context: Context, node: Node) -> list[ToolSpec]:
    """One node may offer several."""
    if not isinstance(context.type_of(node), PackagedNode):
        raise NodeError(f'the node "{node.name}" is no tool')
    hosted, tools, connections = sub_nodes_of(context, node.name)
    workflow = workflow_for_host(context.workflow, context.timezone, [node, *hosted], connections)
    workflow["nodes"] += (stand_in_for(context.workflow.nodes[name], spec) for name, spec in tools.items())
    start = {
        "task": "tools",
        "workflow": workflow,
        "node": node.name,
        "inputs": [[{"json": {}}]],
        "values": {each: await outcomes_of(context, each, 1) for each in expressions_of([node, *hosted])},
        "tools": {name: spec._asdict() for name, spec in tools.items()},
        "publicUrl": context.public_url,
    }
    result = await perform(context, _ListingGateway(context), start)
    if "missing" in result:
        raise NodeError(f'the node "{node.name}" cannot describe its tools outside an execution')
    return [ToolSpec(**item["json"]) for item in result["outputs"][0]]


class _ListingGateway(Gateway):
    async def exchange(self, request: Request, masked: Request) -> Result:
        async with self._context.connection():
            return await self.send(request)


class HostedTool(Tool):
    def __init__(self, spec: ToolSpec) -> None:
        self._spec = spec

    def spec(self, node: Node) -> ToolSpec:
        return self._spec

    def as_run(self, node: Node) -> Node:
        """Another try is the tool's business, and a failure the caller's."""
        settings = {"retry_on_fail", "onceward", "on_error", "continue_on_fail"}
        return node.model_copy(update={name: Node.model_fields[name].default for name in settings})

    async def use(self, context: ToolContext) -> Json:
        ((item,),) = await _ToolRun(context, {"name": self._spec.name, "arguments": context.arguments}).outputs()
        return item["json"].get("result")


class _ToolRun(NodeRun):
    def __init__(self, context: ToolContext, call: Json) -> None:
        super().__init__(context)
        self._call = call

    def _start(self, goes_on: bool) -> dict[str, Json]:
        return {**super()._start(goes_on), "task": "tools", "call": self._call}
