"""The rules of a schedule as a node declares them, and the recurrences that the scheduler takes for them."""

import hashlib
from collections.abc import Iterable
from typing import Self

from engine.model.conversion import shown
from engine.model.parameters import Anything, Choice, Integer, Parameters, Text, When, is_blank
from engine.model.values import Json
from engine.model.workflow import Node, Workflow


class Trimmed(Parameters):
    """Exports hold values with spaces around them, and blank ones that stand for the default."""

    @classmethod
    def as_written(cls, json: dict[str, Json]) -> Self:
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in json.items()}
        return super().as_written({name: value for name, value in trimmed.items() if not is_blank(value)})


class FixedInteger(Integer):
    """A schedule is planned ahead, so it cannot hold expressions."""

    def __init__(self, about: str, default: int, least: int, most: int | None, when: When | None = None) -> None:
        super().__init__(about, default, least=least, most=most, when=when or When(), fixed=True)

    def read(self, value: Json, parameters: Parameters) -> int:
        if isinstance(value, bool):
            raise self.error(parameters, f"must be a whole number, not {shown(value)}")
        return super().read(value, parameters)


class _Weekdays(Anything):
    def read(self, value: Json, parameters: Parameters) -> list[int]:
        """Sorted, so that ticking the same days in another order does not change the rule."""
        day = FixedInteger(self.about, 0, 0, 7)
        day.name = self.name
        return sorted({day.read(each, parameters) % 7 for each in (value if isinstance(value, list) else [value])})


class Rule(Trimmed):
    IGNORED = ("notice",)

    field = Choice(
        "The unit in which the rule repeats, or a cron expression.",
        *("days", "seconds", "minutes", "hours", "weeks", "months", "cronExpression"),
        fixed=True,
    )
    seconds_interval = FixedInteger("Seconds between runs.", 30, 1, None, field.is_("seconds"))
    minutes_interval = FixedInteger("Minutes between runs.", 5, 1, None, field.is_("minutes"))
    hours_interval = FixedInteger("Hours between runs.", 1, 1, None, field.is_("hours"))
    days_interval = FixedInteger("Days between runs.", 1, 1, None, field.is_("days"))
    weeks_interval = FixedInteger("Weeks between runs.", 1, 1, None, field.is_("weeks"))
    months_interval = FixedInteger("Months between runs.", 1, 1, None, field.is_("months"))
    trigger_at_day_of_month = FixedInteger("The day of the month.", 1, 1, 31, field.is_("months"))
    trigger_at_day = _Weekdays(
        "A list of weekdays, where 0 is Sunday. An empty one means every day.", [0], when=field.is_("weeks"), fixed=True
    )
    trigger_at_hour = FixedInteger("The hour of the day.", 0, 0, 23, field.is_("days", "weeks", "months"))
    trigger_at_minute = FixedInteger("The minute of the hour.", 0, 0, 59, field.is_("hours", "days", "weeks", "months"))
    expression = Text(
        "A cron expression, such as `0 9 * * MON-FRI`. A sixth field, in front, gives the second.",
        when=field.is_("cronExpression"),
        required=True,
        fixed=True,
    )


def recurrences_of(rules: Iterable[Rule], node: Node, workflow: Workflow, timezone: str) -> list[dict[str, Json]]:
    second = _second_of(node, workflow)
    return [_recurrence(rule, second, timezone) for rule in rules]


def _second_of(node: Node, workflow: Workflow) -> int:
    """A fixed second for each node, so that the many rules on the full hour do not all start together."""
    digest = hashlib.sha256(f"{workflow.id}:{node.key}:second".encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:4], "big") % 60


def _recurrence(rule: Rule, second: int, timezone: str) -> dict[str, Json]:
    def cron(expression: str) -> dict[str, Json]:
        return {"kind": "cron", "expression": expression, "timezone": timezone}

    match rule.field:
        case "cronExpression":
            return cron(rule.expression.strip())
        case "seconds":
            return cron(f"*/{rule.seconds_interval} * * * * *")
        case "minutes" if 60 % rule.minutes_interval:
            return {"kind": "interval", "seconds": 60 * rule.minutes_interval, "second": second}
        case "minutes":
            return cron(f"{second} */{rule.minutes_interval} * * * *")
        case "hours":
            every, hour_and_date = rule.hours_interval, f"{_step(rule.hours_interval, 24)} * * *"
        case "days":
            every, hour_and_date = rule.days_interval, f"{rule.trigger_at_hour} * * *"
        case "weeks":
            weekdays = ",".join(map(str, rule.trigger_at_day)) or "*"
            every, hour_and_date = rule.weeks_interval, f"{rule.trigger_at_hour} * * {weekdays}"
        case _:
            every = rule.months_interval
            hour_and_date = f"{rule.trigger_at_hour} {rule.trigger_at_day_of_month} {_step(every, 12)} *"
    recurrence = cron(f"{second} {rule.trigger_at_minute} {hour_and_date}")
    return recurrence if every == 1 else recurrence | {"kind": "recurring_cron", "every": every, "unit": rule.field}


def _step(every: int, cycle: int) -> str:
    """A cron step restarts with each day or year, so it keeps its spacing only if it divides them."""
    return "*" if cycle % every else f"*/{every}"
