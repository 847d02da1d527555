"""Schedule Trigger: starts an execution at the instants of its rules."""

from datetime import datetime

from engine.context.node_type import Lateness, TimedTrigger
from engine.context.triggers.rules import lateness_of, schedules_of
from engine.model.errors import NodeError
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.schedule.item import trigger_item


class ScheduleTrigger(TimedTrigger):
    TYPE = "n8n-nodes-base.scheduleTrigger"
    VERSIONS = (1, 1.1, 1.2, 1.3, 1.4)

    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        try:
            return schedules_of(
                node.parameters, version=node.type_version, workflow_id=workflow.id, node_id=node.key, timezone=timezone
            )
        except ValueError as error:
            raise NodeError(str(error)) from None

    def lateness(self, node: Node) -> Lateness:
        try:
            return lateness_of(node.parameters)
        except ValueError as error:
            raise NodeError(str(error)) from None

    def trigger(self, instant: datetime, timezone: str) -> Outputs:
        return [[{"json": trigger_item(instant, timezone)}]]


NODE_TYPES = [ScheduleTrigger()]
