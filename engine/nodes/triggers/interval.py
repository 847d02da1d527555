from datetime import datetime

from engine.context.node_type import versions
from engine.context.triggers.rules import FixedInteger
from engine.context.triggers.scheduled import TimedTrigger
from engine.model.parameters import Parameters
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.schedule.item import trigger_item


class IntervalParameters(Parameters):
    seconds = FixedInteger("Seconds between runs.", 60, 1, None)


class IntervalTrigger(TimedTrigger[IntervalParameters]):
    """Starts an execution every so many seconds, whatever the calendar says. Its item is a Schedule Trigger's."""

    TYPE = "onceward.intervalTrigger"
    TITLE = "Interval Trigger"
    VERSIONS = versions(IntervalParameters, 1)

    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        return [{"kind": "interval", "seconds": self.parameters(node).seconds}]

    def trigger(self, instant: datetime, timezone: str) -> Outputs:
        return [[{"json": trigger_item(instant, timezone)}]]


NODE_TYPES = [IntervalTrigger()]
