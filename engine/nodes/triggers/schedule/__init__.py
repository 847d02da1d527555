from datetime import datetime
from typing import cast, get_args

from engine.context.node_type import versions
from engine.context.triggers.rules import FixedInteger, Rule, Trimmed, recurrences_of
from engine.context.triggers.scheduled import Lateness, MisfirePolicy, TimedTrigger
from engine.model.parameters import Choice, Rows, is_blank
from engine.model.values import Json, Outputs
from engine.model.workflow import Node, Workflow
from engine.nodes.triggers.schedule.item import trigger_item

_SHORTEST_GRACE, _LONGEST_GRACE = 60, 30 * 86400


class BoundedRule(Rule):
    seconds_interval = FixedInteger(Rule.seconds_interval.about, 30, 1, 59, Rule.field.is_("seconds"))
    minutes_interval = FixedInteger(Rule.minutes_interval.about, 5, 1, 59, Rule.field.is_("minutes"))
    hours_interval = FixedInteger(Rule.hours_interval.about, 1, 1, 23, Rule.field.is_("hours"))
    days_interval = FixedInteger(Rule.days_interval.about, 1, 1, 31, Rule.field.is_("days"))


class _Rules(Rows[Rule]):
    def __init__(self, rule: type[Rule]) -> None:
        about = "Each rule is a schedule of its own. An empty rule, or none, runs daily at midnight."
        super().__init__(about, rule, under="interval", fixed=True)

    def listed(self, value: Json) -> Json:
        rows = super().listed(value)
        return [{} if is_blank(row) else row for row in rows or [None]] if isinstance(rows, list) else rows


class ScheduleParameters(Trimmed):
    IGNORED = ("notice", "skipDurableScheduler")

    rule = _Rules(Rule)
    misfire_policy = Choice(
        "What becomes of runs that are later than the grace period: `skip` drops them, `coalesce` keeps the latest of "
        "each rule, `coalesce_owner` the latest of the node, and `catch_up` up to 100.",
        *get_args(MisfirePolicy),
        default="coalesce",
        fixed=True,
    )
    misfire_grace_seconds = FixedInteger(
        "How late a run may start as if it were on time, from a minute to 30 days. 0 takes the default.", 0, 0, None
    )


class BoundedScheduleParameters(ScheduleParameters):
    rule = _Rules(BoundedRule)


class ScheduleTrigger(TimedTrigger[ScheduleParameters]):
    """Starts an execution at the times that its rules give, in the workflow's time zone."""

    TYPE = "n8n-nodes-base.scheduleTrigger"
    TITLE = "Schedule Trigger"
    VERSIONS = versions(ScheduleParameters, 1, 1.1, 1.2) | versions(BoundedScheduleParameters, 1.3, 1.4)

    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        return recurrences_of(self.parameters(node).rule, node, workflow, timezone)

    def lateness(self, node: Node) -> Lateness:
        parameters = self.parameters(node)
        policy, grace = cast(MisfirePolicy, parameters.misfire_policy), parameters.misfire_grace_seconds
        return Lateness(policy, min(max(grace, _SHORTEST_GRACE), _LONGEST_GRACE) if grace else None)

    def trigger(self, instant: datetime, timezone: str) -> Outputs:
        return [[{"json": trigger_item(instant, timezone)}]]


NODE_TYPES = [ScheduleTrigger()]
