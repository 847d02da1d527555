from datetime import datetime

from engine.context.node_type import versions
from engine.context.triggers.polling import PollTime
from engine.context.triggers.rules import recurrences_of
from engine.context.triggers.scheduled import TimedTrigger
from engine.model.errors import NodeError
from engine.model.parameters import Parameters, Rows
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow


class CronParameters(Parameters):
    IGNORED = ("notice",)

    trigger_times = Rows("When to start. Each is a schedule of its own.", PollTime, under="item", fixed=True)


class Cron(TimedTrigger[CronParameters]):
    """The forerunner of the Schedule Trigger. It starts an execution with an empty item."""

    TYPE = "n8n-nodes-base.cron"
    TITLE = "Cron"
    VERSIONS = versions(CronParameters, 1)

    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        if not (times := self.parameters(node).trigger_times):
            raise NodeError('it has no "triggerTimes"')
        return recurrences_of([time.as_rule() for time in times], node, workflow, timezone)

    def trigger(self, instant: datetime, timezone: str) -> Outputs:
        return [[{"json": {}}]]


NODE_TYPES = [Cron()]
