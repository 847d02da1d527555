"""Triggers that ask their source on a schedule, and start an execution when it has something new."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.context.node_type import Lateness, ScheduledTrigger
from engine.context.parameters import choice, fixed, rows, whole_number
from engine.context.triggers.context import TriggerContext, digest_of
from engine.context.triggers.rules import schedules_of
from engine.model.errors import NodeError
from engine.model.values import Item, Json
from engine.model.workflow import Node, Workflow

MAX_ITEMS = 10_000
REMEMBERED_BESIDES = 2000  # ids of earlier answers, in case their items come back

_MODES = ("everyDay", "everyMinute", "everyHour", "everyWeek", "everyMonth", "everyX", "custom")


class Polled(NamedTuple):
    items: list[Item]
    state: dict[str, Json]  # committed together with the execution, if there is one


class PollTrigger(ScheduledTrigger, ABC):
    @abstractmethod
    async def poll(self, context: TriggerContext, state: dict[str, Json]) -> Polled:
        """`state` is what the last poll left, and empty at first. Raises NodeError, and then nothing moves."""

    def lateness(self, node: Node) -> Lateness:
        """One poll makes up for all that an outage has cost."""
        return Lateness("coalesce_owner")

    def schedules(self, node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
        parameters = {"rule": {"interval": poll_rules(node)}}
        try:
            return schedules_of(parameters, version=1, workflow_id=workflow.id, node_id=node.key, timezone=timezone)
        except ValueError as error:
            raise NodeError(f'"pollTimes": {error}') from None


def poll_rules(node: Node) -> list[dict[str, Json]]:
    """The node's `pollTimes`, as the rules of a Schedule Trigger."""
    times = rows(node.parameters, "pollTimes", "item") or [{"mode": "everyMinute"}]
    return [_rule_of(fixed(each, "pollTimes")) for each in times]


def _rule_of(time: Mapping[str, Json]) -> dict[str, Json]:
    def number(name: str, default: int, least: int, most: int) -> int:
        return whole_number(time.get(name, default), f'"{name}" in "pollTimes"', least, most)

    def daily() -> dict[str, Json]:
        return {"triggerAtHour": number("hour", 14, 0, 23), "triggerAtMinute": number("minute", 0, 0, 59)}

    match choice(time, "mode", *_MODES):
        case "everyMinute":
            return {"field": "minutes", "minutesInterval": 1}
        case "everyHour":
            return {"field": "hours", "triggerAtMinute": number("minute", 0, 0, 59)}
        case "everyDay":
            return {"field": "days", **daily()}
        case "everyWeek":
            return {"field": "weeks", "triggerAtDay": [number("weekday", 1, 0, 7)], **daily()}
        case "everyMonth":
            return {"field": "months", "triggerAtDayOfMonth": number("dayOfMonth", 1, 1, 31), **daily()}
        case "everyX":
            unit = choice(time, "unit", "hours", "minutes")
            return {"field": unit, f"{unit}Interval": number("value", 2, 1, 1000)}
    return {"field": "cronExpression", "expression": time.get("cronExpression", "* * * * * *")}


def check_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise NodeError(f"one poll may find at most {MAX_ITEMS:,} items, and this one found {count:,}")


def sift(values: Sequence[Json], ids: Sequence[Json], seen: list[str]) -> tuple[list[Item], list[str]]:
    """The values whose id is new, and what to remember. Ids decide and never times, which items can share."""
    found: dict[str, Json] = {}
    for each, value in zip(ids, values, strict=True):
        found.setdefault(digest_of(each), value)
    known = set(seen)
    new: list[Item] = [{"json": value} for digest, value in found.items() if digest not in known]
    if not new:
        return [], seen
    return new, [*found, *[digest for digest in seen if digest not in found][:REMEMBERED_BESIDES]]
