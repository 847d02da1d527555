"""Triggers that ask their source on a schedule, and start an execution when it has something new."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from engine.context.triggers.context import TriggerContext, short_digest
from engine.context.triggers.rules import FixedInteger, Rule, recurrences_of
from engine.context.triggers.scheduled import Lateness, ScheduledTrigger
from engine.model.errors import NodeError
from engine.model.parameters import Choice, Parameters, Rows, Text
from engine.model.values import Item, Json
from engine.model.workflow import Node, Workflow

MAX_ITEMS = 10_000
REMEMBERED_BESIDES = 2000  # ids of earlier answers, in case their items come back


class PollTime(Parameters):
    mode = Choice(
        "How often.",
        *("everyDay", "everyMinute", "everyHour", "everyWeek", "everyMonth", "everyX", "custom"),
        fixed=True,
    )
    hour = FixedInteger("The hour of the day.", 14, 0, 23, mode.is_("everyDay", "everyWeek", "everyMonth"))
    minute = FixedInteger(
        "The minute of the hour.", 0, 0, 59, mode.is_("everyHour", "everyDay", "everyWeek", "everyMonth")
    )
    weekday = FixedInteger("The day of the week, where 0 is Sunday.", 1, 0, 7, mode.is_("everyWeek"))
    day_of_month = FixedInteger("The day of the month.", 1, 1, 31, mode.is_("everyMonth"))
    value = FixedInteger("How many units lie between two times.", 2, 1, 1000, mode.is_("everyX"))
    unit = Choice("The unit of `value`.", "hours", "minutes", when=mode.is_("everyX"), fixed=True)
    cron_expression = Text("A cron expression.", "* * * * * *", when=mode.is_("custom"), required=True, fixed=True)

    def as_rule(self) -> Rule:
        """The same times, as a Schedule Trigger would have them."""
        at = {"triggerAtHour": self.hour, "triggerAtMinute": self.minute}
        rules: dict[str, dict[str, Json]] = {
            "everyMinute": {"field": "minutes", "minutesInterval": 1},
            "everyHour": {"field": "hours", **at},
            "everyDay": {"field": "days", **at},
            "everyWeek": {"field": "weeks", "triggerAtDay": [self.weekday], **at},
            "everyMonth": {"field": "months", "triggerAtDayOfMonth": self.day_of_month, **at},
            "everyX": {"field": self.unit, f"{self.unit}Interval": self.value},
            "custom": {"field": "cronExpression", "expression": self.cron_expression},
        }
        return Rule(rules[self.mode])


class PollParameters(Parameters):
    poll_times = Rows("When to poll. Without any, it is every minute.", PollTime, under="item", fixed=True)


_Declared = TypeVar("_Declared", bound=PollParameters, covariant=True)


class Polled(NamedTuple):
    items: list[Item]
    state: dict[str, Json]  # committed together with the execution, if there is one


class PollTrigger(ScheduledTrigger[_Declared], ABC):
    @abstractmethod
    async def poll(self, context: TriggerContext, state: dict[str, Json]) -> Polled:
        """`state` is what the last poll left, or the `first_state`. After a NodeError it stays as it was."""

    def first_state(self, published_at: float) -> dict[str, Json]:
        """Committed with the publishing, unless there is a state already."""
        return {}

    def lateness(self, node: Node) -> Lateness:
        """One poll replaces all that were missed during an outage."""
        return Lateness("coalesce_owner")

    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        times = self.parameters(node).poll_times or [PollTime({"mode": "everyMinute"})]
        return recurrences_of([time.as_rule() for time in times], node, workflow, timezone)


def check_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise NodeError(f"one poll may find at most {MAX_ITEMS:,} items, and this one found {count:,}")


def sift(values: Sequence[Json], ids: Sequence[Json], seen: list[str]) -> tuple[list[Item], list[str]]:
    """The values whose id is new, and the ids to remember. Timestamps would not do, since items can share one."""
    found: dict[str, Json] = {}
    for each, value in zip(ids, values, strict=True):
        found.setdefault(short_digest(each), value)
    known = set(seen)
    new: list[Item] = [{"json": value} for digest, value in found.items() if digest not in known]
    if not new:
        return [], seen
    return new, [*found, *[digest for digest in seen if digest not in found][:REMEMBERED_BESIDES]]
