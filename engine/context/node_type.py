"""What a node type is: its description, and its behaviour. An instance serves all nodes of the type at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Generic, Literal, NamedTuple, TypeVar, Unpack

from engine.context.node_context import NodeContext
from engine.expressions import Options, Resolved
from engine.expressions.template import take_apart
from engine.inbound.receiver import Receiver
from engine.model.errors import NodeError
from engine.model.parameters import Parameters
from engine.model.values import Json, Outputs, passed_on
from engine.model.workflow import Node, Workflow, per_node

Declared = TypeVar("Declared", bound=Parameters, covariant=True)


def versions(parameters: type[Declared], *numbers: float) -> dict[float, type[Declared]]:
    return dict.fromkeys(numbers, parameters)


class PerItem(Generic[Declared]):
    """The parameters for each item. Reading those of an item whose expression failed raises its error."""

    def __init__(self, declared: type[Declared], resolved: Resolved) -> None:
        self._declared = declared
        self._resolved = resolved

    def __getitem__(self, position: int) -> Declared:
        return self._declared(self._resolved[position])


class NodeType(Generic[Declared]):
    """A subclass's docstring describes the node to users. Versions that differ much are subclasses with one TYPE."""

    TYPE: str
    TITLE: str
    VERSIONS: Mapping[float, type[Declared]]
    INPUTS: Sequence[str] = ("input",)
    OUTPUTS: Sequence[str] = ("output",)  # not counting the error output
    CREDENTIALS: Sequence[str] = ()  # the types that it can use

    def __init__(self) -> None:
        self._as_written = per_node(lambda node: self._declared(node).as_written(node.parameters))
        self._template = per_node(lambda node: take_apart(self._as_written(node).json))

    def _declared(self, node: Node) -> type[Declared]:
        return self.VERSIONS.get(node.type_version) or self.VERSIONS[max(self.VERSIONS)]

    def parameters(self, node: Node) -> Declared:
        """For use before any item exists. Reading one that is an expression raises DependsOnItem."""
        return self._as_written(node)

    async def resolve(
        self, context: NodeContext, indexes: Sequence[int] | None = None, **options: Unpack[Options]
    ) -> PerItem[Declared]:
        """For each input item, or for those at `indexes`."""
        resolved = await context.resolve(self._template(context.node), indexes, **options)
        return PerItem(self._declared(context.node), resolved)

    async def resolve_once(self, context: NodeContext, **options: Unpack[Options]) -> Declared:
        """For the first item."""
        return (await self.resolve(context, [0], **options))[0]

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        """What the declaration cannot say. It is asked only about parameters that fit, and may raise the last one."""
        return ()

    def output_count(self, node: Node) -> int:
        return len(self.OUTPUTS)

    def required_inputs(self, node: Node) -> int:
        """How many of its first inputs must have items, when nothing is left to run that could give the rest any."""
        return 0

    async def execute(self, context: NodeContext) -> Outputs:
        return [passed_on(context.items)]


class Trigger(NodeType[Declared]):
    """A node at which executions begin."""

    INPUTS: Sequence[str] = ()


class Route(NamedTuple):
    method: str
    path: str  # a segment `:` stands for any


class WebhookTrigger(Trigger[Declared], ABC):
    @abstractmethod
    def routes(self, node: Node) -> list[Route]: ...

    @abstractmethod
    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        """Raises NodeError for parameters that make no sense."""


class Resumable(NodeType[Declared], ABC):
    """A node that can wait for a call to the resume URL."""

    @abstractmethod
    def listener(self, node: Node) -> "Listener | None":
        """None if this one waits for something else."""


class Listener(NamedTuple):
    webhook: Node  # a Webhook node that takes and answers calls in the same way
    method: str
    suffix: str | None  # None if only a run can tell


class CalledTrigger(Trigger[Declared]):
    """Another execution starts the workflow here."""


class Lateness(NamedTuple):
    """What happens to runs that are later than their grace period. None takes the scheduler's default."""

    policy: Literal["skip", "coalesce", "coalesce_owner", "catch_up"] = "coalesce"
    grace_seconds: int | None = None


class ScheduledTrigger(Trigger[Declared], ABC):
    def lateness(self, node: Node) -> Lateness:
        return Lateness()

    @abstractmethod
    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        """One recurrence for each rule. Raises NodeError for a rule that makes no sense."""


class TimedTrigger(ScheduledTrigger[Declared], ABC):
    """Starts an execution at each instant."""

    @abstractmethod
    def trigger(self, instant: datetime, timezone: str) -> Outputs: ...
