"""Triggers that run on schedules."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from engine.context.node_type import Declared, Trigger
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow

MisfirePolicy: TypeAlias = Literal["skip", "coalesce", "coalesce_owner", "catch_up"]


class Lateness(NamedTuple):
    """What happens to runs that are later than their grace period. None takes the scheduler's default."""

    policy: MisfirePolicy = "coalesce"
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
