"""The sub-nodes of a node, such as an agent's model and tools."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from engine.context.tools import Tool, ToolSpec
from engine.model.values import Json
from engine.model.workflow import MAIN, Connection, Node, Workflow


class SubNodes(NamedTuple):
    hosted: list[Node]  # their code runs in the host, inside the run of the node
    tools: dict[str, ToolSpec]  # by their nodes' names; they run in this process
    connections: list[Connection]


class KnowsTypes(Protocol):
    @property
    def workflow(self) -> Workflow: ...

    @property
    def type_of(self) -> Callable[[Node], Any]: ...


def sub_nodes_of(context: KnowsTypes, name: str) -> SubNodes:
    """At any depth, except for those of a tool that runs in this process, which has a run of its own."""
    workflow, found, frontier, seen = context.workflow, SubNodes([], {}, []), [name], {name}
    while frontier:
        target = frontier.pop()
        for connection in workflow.connections:
            node = workflow.nodes.get(connection.source)
            if connection.kind == MAIN or connection.target != target or not node or node.disabled:
                continue
            found.connections.append(connection)
            if node.name not in seen:
                seen.add(node.name)
                if isinstance(node_type := context.type_of(node), Tool):
                    found.tools[node.name] = node_type.spec(node)
                else:
                    found.hosted.append(node)
                    frontier.append(node.name)
    return found


def stand_in_for(node: Node, spec: ToolSpec) -> dict[str, Json]:
    """As js/tools.js knows it."""
    about = {"id": node.key, "name": node.name, "position": node.position, "onError": node.on_error}
    return {**about, "type": "onceward.tool", "typeVersion": 1, "parameters": {"description": spec.description}}
