"""What a node type is. Its instances hold no state: all they need comes with each call."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from typing import ClassVar, Literal, NamedTuple

from engine.context.node_context import NodeContext
from engine.inbound.receiver import Receiver
from engine.model.values import Json, Outputs, passed_on
from engine.model.workflow import Node, Workflow


class NodeType:
    TYPE: ClassVar[str]
    VERSIONS: ClassVar[tuple[float, ...]]

    def problems(self, node: Node, workflow: Workflow) -> Iterable[str]:
        """What keeps this node from being published, such as an option that is not supported."""
        return ()

    def output_count(self, node: Node) -> int:
        """Not counting the error output."""
        return 1

    async def execute(self, context: NodeContext) -> Outputs:
        return [passed_on(context.items)]


class Route(NamedTuple):
    method: str
    path: str  # a segment `:` stands for any


class WebhookTrigger(NodeType, ABC):
    @abstractmethod
    def routes(self, node: Node) -> list[Route]: ...

    @abstractmethod
    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        """Raises NodeError for parameters that make no sense."""


class Resumable(NodeType, ABC):
    """A node that can wait for a call to the resume URL."""

    @abstractmethod
    def listener(self, node: Node) -> "Listener | None":
        """None if this one waits for something else."""


class Listener(NamedTuple):
    webhook: Node  # a Webhook node that takes and answers calls in the same way
    method: str
    suffix: str | None  # None if only a run can tell


class CalledTrigger(NodeType):
    """Another execution starts the workflow here."""


class Lateness(NamedTuple):
    """What happens to runs that are later than their grace period. None takes the scheduler's default."""

    policy: Literal["skip", "coalesce", "coalesce_owner", "catch_up"] = "coalesce"
    grace_seconds: int | None = None


class ScheduledTrigger(NodeType, ABC):
    def lateness(self, node: Node) -> Lateness:
        return Lateness()

    @abstractmethod
    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        """One recurrence for each rule. Raises NodeError for a rule that makes no sense."""


class TimedTrigger(ScheduledTrigger, ABC):
    """Starts an execution at each instant."""

    @abstractmethod
    def trigger(self, instant: datetime, timezone: str) -> Outputs: ...
