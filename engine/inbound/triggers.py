"""The node types that HTTP calls reach: to start an execution, or to resume one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from engine.context.node_type import Declared, NodeType, Trigger
from engine.inbound.receiver import Receiver
from engine.model.values import Json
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


class ResumePoint(NamedTuple):
    """The call to the resume URL that a node waits for."""

    node: str
    method: str
    suffix: str | None  # None if only a run can tell
    receiver: Receiver
    condition: Json  # the expression that the receiver tests a call with, if any


class Resumable(NodeType[Declared], ABC):
    """A node that can wait for a call to the resume URL."""

    @abstractmethod
    def resume_point(self, node: Node) -> ResumePoint | None:
        """None if this node waits for something else."""
