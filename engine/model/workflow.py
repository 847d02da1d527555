"""A workflow in n8n's export format, read into a graph."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from engine.model.errors import InvalidWorkflow
from engine.model.flow_control import Concurrency, KeyExpression, Priority, RateLimit
from engine.model.problems import Problem
from engine.model.settings import WebhookSignature
from engine.model.values import Json, parse_json
from engine.model.zones import zone_name

STICKY_NOTE = "n8n-nodes-base.stickyNote"
MAIN = "main"
MAX_INPUTS = 100

_YEAR_SECONDS = 366 * 86400
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)
_T = TypeVar("_T")

# Names are stored in queryable columns, which cannot hold NUL.
Name = Annotated[str, StringConstraints(min_length=1, max_length=512, pattern=r"^[^\x00]*$")]
OnError = Literal["stopWorkflow", "continueRegularOutput", "continueErrorOutput"]


class _Exported(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class OwnNodeSettings(_Exported):
    """What a node's `onceward` may hold. Times are in milliseconds, like `waitBetweenTries`."""

    model_config = ConfigDict(extra="forbid")

    max_tries: int | None = Field(default=None, ge=1, le=1000, description="Tries in all, whatever retryOnFail says.")
    backoff_factor: float = Field(default=1, ge=1, le=100, description="Each pause is this many times the last.")
    max_wait_between_tries: float = Field(
        default=86_400_000, ge=0, le=1000 * _YEAR_SECONDS, description="The longest pause between tries."
    )
    retry_statuses: list[Annotated[int, Field(ge=100, le=599)]] | None = Field(
        default=None, description="The only HTTP statuses that get another try. Without it, all do."
    )


class Node(_Exported):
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
    onceward: OwnNodeSettings = Field(default=OwnNodeSettings(), description="What Onceward adds to retries.")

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


class OwnSettings(_Exported):
    """What `settings.onceward` may hold. A misspelt key would be ignored in silence, so it is refused."""

    model_config = ConfigDict(extra="forbid")

    idempotency_keys: bool = Field(default=True, description="Whether calls that write get an Idempotency-Key.")
    overlap: Literal["allow", "skip", "queue", "replace"] = Field(
        default="allow", description="What a scheduled run does while an earlier one has not ended."
    )
    concurrency: Concurrency | None = Field(default=None, description="How many executions may be under way.")
    rate_limit: RateLimit | None = Field(default=None, description="How fast executions may start.")
    priority: Priority = Field(default=0, description="When every worker slot is taken, the highest goes next.")
    webhook_key: KeyExpression | None = Field(
        default=None, description="An expression by which a repeated webhook call is known."
    )
    webhook_signature: WebhookSignature | None = Field(
        default=None, description="The signature that webhook calls must have."
    )


class Settings(_Exported):
    execution_order: Literal["v0", "v1"] = Field(
        default="v0", description="v1 runs branches depth first, and v0 breadth first."
    )
    timezone: str = Field(default="DEFAULT", description="An IANA time zone, or DEFAULT for the instance's.")
    execution_timeout: float = Field(
        default=-1, le=100 * _YEAR_SECONDS, description="In seconds. There is none unless it is above 0."
    )
    error_workflow: str = Field(default="", description="The id of the workflow to start after a failure.")
    caller_policy: Literal["any", "none", "workflowsFromAList", "workflowsFromSameOwner"] = Field(
        default="any", description="Which workflows may start it as a sub-workflow."
    )
    caller_ids: str = Field(default="", description="For workflowsFromAList, their ids with commas.")
    # Any value is read, since a stored version may hold any. engine/run/check/saving.py checks them before a publish.
    save_data_success_execution: Any = Field(default="DEFAULT", description="none erases data after a success.")
    save_data_error_execution: Any = Field(default="DEFAULT", description="none erases data after a failure.")
    save_manual_executions: Any = Field(default="DEFAULT", description="false erases data after a manual run.")
    redaction_policy: Any = Field(
        default="DEFAULT", description="Whose data is erased: non-manual, manual-only or all."
    )
    onceward: OwnSettings = Field(default=OwnSettings(), description="The settings that Onceward adds.")

    @property
    def error_workflow_id(self) -> str | None:
        named = self.error_workflow.strip()
        return None if named in ("", "DEFAULT") else named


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

    def timezone(self, default: str) -> str:
        return self._own_timezone or default

    @cached_property
    def _own_timezone(self) -> str | None:
        typed = self.settings.timezone
        return None if typed.strip().upper() in ("", "DEFAULT") else zone_name(typed)

    @cached_property
    def edges(self) -> Mapping[str, list[Edge]]:
        """By source. The editor leaves connections of deleted nodes behind, which do not count."""
        edges = defaultdict(list)
        for kind, source, output, target, input_ in self.connections:
            if kind == MAIN and source in self.nodes and target in self.nodes:
                edges[source].append(Edge(output, target, input_))
        return dict(edges)

    def sub_nodes(self, node: str) -> list[Connection]:
        """The connections that hand this node a model, a tool or the like."""
        return [
            each for each in self.connections if each.kind != MAIN and each.target == node and each.source in self.nodes
        ]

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
    def feeders(self) -> Mapping[str, Mapping[int, list[str]]]:
        """The nodes connected to each input of each node."""
        feeders: dict[str, dict[int, list[str]]] = {}
        for source, edges in self.edges.items():
            for edge in edges:
                feeders.setdefault(edge.target, {}).setdefault(edge.input, []).append(source)
        return feeders

    @cached_property
    def input_counts(self) -> Mapping[str, int]:
        """Only of the nodes with a connection to any input but the first."""
        return {node: max(inputs) + 1 for node, inputs in self.feeders.items() if max(inputs)}

    def up_to(self, last: str | None) -> "Workflow":
        """The part that leads to a node, with nothing after it: not even the rest of a loop that it is in."""
        if last is None:
            return self
        kept, frontier = set[str](), {last}
        while frontier:
            kept |= frontier
            frontier = {each for node in frontier for fed in self.feeders.get(node, {}).values() for each in fed} - kept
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


def parse_workflow(document: Json, *, workflow_id: str = "", version_id: str = "") -> Workflow:
    """Checks the document's shape only: a draft may hold nodes that cannot run."""
    if not isinstance(document, dict) or not isinstance(document.get("nodes"), list):
        raise InvalidWorkflow(['a workflow is a JSON object with a list of "nodes"'])
    nodes: dict[str, Node] = {}
    for number, exported in enumerate(document["nodes"], 1):
        if not isinstance(exported, dict):
            raise InvalidWorkflow([f"node {number} is not an object"])
        if exported.get("type") == STICKY_NOTE:
            continue
        node = _validated(Node, exported, node=str(exported.get("name", number)))
        if nodes.setdefault(node.name, node) is not node:
            raise InvalidWorkflow([Problem("invalid", "another node has the same name", node.name)])
    connections = list(_connections(document.get("connections") or {}))
    for kind, source, _, target, input_ in connections:
        if kind == MAIN and source in nodes and target in nodes and not 0 <= input_ < MAX_INPUTS:
            raise InvalidWorkflow([Problem("invalid", f"it is connected to input {input_}, which no node has", source)])
    settings = _validated(Settings, document.get("settings") or {}, prefix="settings: ")
    name, static_data = str(document.get("name") or ""), _static_data(document.get("staticData") or {})
    return Workflow(workflow_id, version_id, name, nodes, connections, settings, static_data)


def _static_data(exported: Json) -> dict[str, Json]:
    """n8n's API also takes it as JSON text."""
    with suppress(ValueError):
        scopes = (parse_json(exported) or {}) if isinstance(exported, str) else exported
        if isinstance(scopes, dict):
            return {scope: value for scope, value in scopes.items() if isinstance(value, dict)}
    raise InvalidWorkflow(["staticData: must be an object"])


_Model = TypeVar("_Model", bound=BaseModel)


def _validated(model: type[_Model], exported: Json, prefix: str = "", node: str | None = None) -> _Model:
    if not isinstance(exported, dict):
        raise InvalidWorkflow([f"{prefix}must be an object"])
    try:
        return model.model_validate({key: value for key, value in exported.items() if value not in (None, "")})
    except ValidationError as error:
        causes = (f"{prefix}{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise InvalidWorkflow(Problem("invalid", cause, node) for cause in causes) from None


def _connections(connections: Json) -> Iterator[Connection]:
    if not isinstance(connections, dict):
        raise InvalidWorkflow(["connections: must be an object keyed by node name"])
    for source, kinds in connections.items():
        try:
            yield from _of_kind(MAIN, source, kinds.get(MAIN))
        except _MALFORMED:
            shape = '{"main": [[{"node": "Next", "index": 0}]]}'
            raise InvalidWorkflow([Problem("invalid", f"its connections must look like {shape}", source)]) from None
        for kind, outputs in kinds.items():
            if kind != MAIN:
                with suppress(*_MALFORMED):  # stored versions may hold anything here
                    yield from _of_kind(kind, source, outputs)


def _of_kind(kind: str, source: str, outputs: Json) -> Iterator[Connection]:
    for output, targets in enumerate(outputs or []):
        for target in targets or []:
            yield Connection(kind, source, output, str(target["node"]), int(target.get("index") or 0))
