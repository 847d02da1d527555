"""The node types that HTTP calls reach: to start an execution, or to resume one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from engine.context.node_type import Declared, NodeType, Trigger
from engine.inbound.receiver import Receiver
from engine.model.workflow import Node, Workflow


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
