"""A workflow as a graph of nodes."""

import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import ConfigDict, Field, StringConstraints, field_validator

from engine.model.settings import YEAR_SECONDS, ExportModel, Settings
from engine.model.values import Json
from engine.model.variables import VariablesUsed
from engine.model.zones import zone_name

MAIN = "main"

_T = TypeVar("_T")

# Names are stored in queryable columns, which cannot hold NUL.
Name = Annotated[str, StringConstraints(min_length=1, max_length=512, pattern=r"^[^\x00]*$")]
OnError = Literal["stopWorkflow", "continueRegularOutput", "continueErrorOutput"]


class OncewardNodeSettings(ExportModel):
    """What a node's `onceward` may hold. Times are in milliseconds, like `waitBetweenTries`."""

    model_config = ConfigDict(extra="forbid")

    max_tries: int | None = Field(default=None, ge=1, le=1000, description="Tries in all, whatever retryOnFail says.")
    backoff_factor: float = Field(default=1, ge=1, le=100, description="Each pause is this many times the last.")
    max_wait_between_tries: float = Field(
        default=86_400_000, ge=0, le=1000 * YEAR_SECONDS, description="The longest pause between tries."
    )
    retry_statuses: list[Annotated[int, Field(ge=100, le=599)]] | None = Field(
        default=None, description="The only HTTP statuses that get another try. Without it, all do."
    )


class Node(ExportModel):
    name: Name = Field(description="Its name, which is unique in the workflow.")
    type: str = Field(description="Its node type, such as n8n-nodes-base.set.")
    type_version: float = Field(default=1, description="The version of that type.")
    id: Name | None = Field(default=None, description="Identifies it across versions, even if it is renamed.")
    position: tuple[float, float] = Field(default=(0, 0), description="Its x and y on the canvas.")
    parameters: dict[str, Any] = Field(default_factory=dict, description="The parameters that its type declares.")
    credentials: dict[str, Any] = Field(default_factory=dict, description="By type, the id or name of each one.")
    webhook_id: Name | None = Field(default=None, description="Makes its URL unique, where it has one.")
    disabled: bool = Field(default=False, description="Passes its input on without running.")
    execute_once: bool = Field(default=False, description="Runs on the first input item only.")
    always_output_data: bool = Field(default=False, description="Gives one empty item in place of none.")
    retry_on_fail: bool = Field(default=False, description="Tries again when it fails.")
    max_tries: int = Field(default=3, description="With retryOnFail, the tries in all, from 2 to 5.")
    wait_between_tries: float = Field(default=1000, description="The pause between tries, in milliseconds.")
    on_error: OnError | None = Field(default=None, description="What a failure does. Without it, the run stops.")
    continue_on_fail: bool = Field(default=False, description="The older form of continueRegularOutput.")
    onceward: OncewardNodeSettings = Field(default=OncewardNodeSettings(), description="What Onceward adds to retries.")

    @field_validator("parameters")
    @classmethod
    def _without_empty_options(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        """Tools that rewrite an export turn `{}` into null or `[]`."""
        return {name: value for name, value in parameters.items() if name != "options" or value not in (None, "", [])}

    @property
    def key(self) -> str:
        """Identifies the node across versions of its workflow. Some exports have no ids."""
        return self.id or self.name

    @property
    def behaviour(self) -> dict[str, Any]:
        """All but its place on the canvas."""
        return self.model_dump(exclude={"position"})

    @property
    def tries(self) -> int:
        return self.onceward.max_tries or (min(5, max(2, self.max_tries)) if self.retry_on_fail else 1)

    def seconds_after_try(self, number: int) -> float:
        growth: float = self.onceward.backoff_factor ** min(number - 1, 100)
        return min(max(self.wait_between_tries, 0) * growth, self.onceward.max_wait_between_tries) / 1000

    @property
    def error_policy(self) -> OnError:
        return self.on_error or ("continueRegularOutput" if self.continue_on_fail else "stopWorkflow")


def per_node(derive: Callable[[Node], _T]) -> Callable[[Node], _T]:
    """Works something out once for each node, and keeps it while the node lives. It must not refer to the node."""
    known: dict[int, _T] = {}

    def remembered(node: Node) -> _T:
        if (identity := id(node)) not in known:
            known[identity] = derive(node)
            weakref.finalize(node, known.pop, identity)
        return known[identity]

    return remembered


class Connection(NamedTuple):
    kind: str  # items flow along "main"; others, such as "ai_tool", hand a sub-node to its target
    source: str
    output: int
    target: str
    input: int


class Edge(NamedTuple):
    """A main connection, seen from its source."""

    output: int
    target: str
    input: int


@dataclass(frozen=True)
class Workflow:
    """One immutable version of a workflow."""

    id: str
    version_id: str
    name: str
    nodes: Mapping[str, Node]
    connections: Sequence[Connection]  # in the order of the export, even those of nodes that it does not have
    settings: Settings
    static_data: Mapping[str, Json]  # of the server that it was exported from, under "global" and "node:<name>"
    _downstream: dict[str, frozenset[str]] = field(default_factory=dict, repr=False, compare=False)
    _towards: dict[tuple[str, str], int] = field(default_factory=dict, repr=False, compare=False)

    def timezone(self, default: str) -> str:
        return self._own_timezone or default

    @cached_property
    def _own_timezone(self) -> str | None:
        typed = self.settings.timezone
        return None if typed.strip().upper() in ("", "DEFAULT") else zone_name(typed)

    @cached_property
    def variables_used(self) -> VariablesUsed:
        return VariablesUsed.by_parameters([node.parameters for node in self.nodes.values() if not node.disabled])

    @cached_property
    def edges(self) -> Mapping[str, list[Edge]]:
        """By source. The editor leaves connections of deleted nodes behind, which do not count."""
        edges = defaultdict(list)
        for kind, source, output, target, input_ in self.connections:
            if kind == MAIN and source in self.nodes and target in self.nodes:
                edges[source].append(Edge(output, target, input_))
        return dict(edges)

    @cached_property
    def edges_in_order(self) -> Mapping[str, list[Edge]]:
        """Under `v1` the top left comes last, and so runs first off the stack; on a tie, the later connection does."""
        if self.settings.execution_order == "v0":
            return self.edges
        return {
            source: sorted(edges, key=lambda edge: self.nodes[edge.target].position[::-1], reverse=True)
            for source, edges in self.edges.items()
        }

    @cached_property
    def predecessors(self) -> Mapping[str, Mapping[int, list[str]]]:
        """The nodes connected to each input of each node."""
        predecessors: dict[str, dict[int, list[str]]] = {}
        for source, edges in self.edges.items():
            for edge in edges:
                predecessors.setdefault(edge.target, {}).setdefault(edge.input, []).append(source)
        return predecessors

    @cached_property
    def input_counts(self) -> Mapping[str, int]:
        """Only of the nodes with a connection to any input but the first."""
        return {node: max(inputs) + 1 for node, inputs in self.predecessors.items() if max(inputs)}

    def up_to(self, last: str | None) -> "Workflow":
        """The part that leads to a node, with nothing after it: not even the rest of a loop that it is in."""
        if last is None:
            return self
        kept, frontier = set[str](), {last}
        while frontier:
            kept |= frontier
            frontier = {
                each for node in frontier for fed in self.predecessors.get(node, {}).values() for each in fed
            } - kept
        nodes = {name: node for name, node in self.nodes.items() if name in kept}
        connections = [each for each in self.connections if each.source != last]
        return Workflow(self.id, self.version_id, self.name, nodes, connections, self.settings, self.static_data)

    def downstream(self, node: str) -> frozenset[str]:
        """Every node that a path from this one leads to."""
        if node not in self._downstream:
            found: set[str] = set()
            frontier = {node}
            while frontier:
                frontier = {edge.target for each in frontier for edge in self.edges.get(each, ())} - found
                found |= frontier
            self._downstream[node] = frozenset(found)
        return self._downstream[node]

    def output_towards(self, start: str, goal: str) -> int:
        """The output by which the shortest path from `start` to `goal` leaves, or 0 if there is no path."""
        if (start, goal) not in self._towards:
            self._towards[start, goal] = self._search_towards(start, goal)
        return self._towards[start, goal]

    def _search_towards(self, start: str, goal: str) -> int:
        frontier = deque((edge.target, edge.output) for edge in self.edges.get(start, ()))
        seen = {start}
        while frontier:
            node, output = frontier.popleft()
            if node == goal:
                return output
            if node not in seen:
                seen.add(node)
                frontier.extend((edge.target, output) for edge in self.edges.get(node, ()))
        return 0
