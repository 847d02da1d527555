"""The schedules of a trigger node. Pure."""

from typing import Any

from engine.context.triggers.polling import PollTrigger
from engine.context.triggers.scheduled import ScheduledTrigger
from engine.model.values import dump_json
from engine.model.workflow import Node, Workflow
from scheduler.recurrence import parse_recurrence
from scheduler.schedules import Definition
from scheduler.schedules.model import DEFAULT_GRACE_SECONDS


def trigger_rules(
    workflow: Workflow, node: Node, trigger: ScheduledTrigger[Any], default_timezone: str
) -> list[Definition]:
    """Raises NodeError or InvalidRecurrence."""
    recurrences = trigger.schedules(node, workflow, workflow.timezone(default_timezone))
    for recurrence in recurrences:
        parse_recurrence(recurrence)
    polls = {"poll": True} if isinstance(trigger, PollTrigger) else {}
    target = dump_json({"workflowId": workflow.id, "nodeId": node.key, **polls})
    misfire, grace_seconds = trigger.lateness(node)
    overlap = workflow.settings.onceward.overlap
    return [
        Definition(dump_json(recurrence), target, misfire, grace_seconds or DEFAULT_GRACE_SECONDS, overlap=overlap)
        for recurrence in recurrences
    ]
