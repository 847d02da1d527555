"""The rules of a Schedule Trigger, as the `schedule` objects that the scheduler takes."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final

from engine.context.node_type import Lateness

_RANGES_CHECKED_FROM = 1.3
# For each `field`, the default and the largest value of its `<field>Interval`.
_INTERVALS = {
    "seconds": (30, 59),
    "minutes": (5, 59),
    "hours": (1, 23),
    "days": (1, 31),
    "weeks": (1, None),
    "months": (1, None),
}
_MISFIRE_POLICIES: Final = ("skip", "coalesce", "coalesce_owner", "catch_up")
_SHORTEST_GRACE, _LONGEST_GRACE = 60, 30 * 86400
_WHOLE_NUMBER = re.compile(r"(\d{1,15})(?:\.0*)?")


def schedules_of(
    parameters: Mapping[str, Any], *, version: float, workflow_id: str, node_id: str, timezone: str
) -> list[dict[str, Any]]:
    """One schedule per rule, in order. Raises ValueError, naming the rule's field and the cause."""
    second = _second_of(workflow_id, node_id)
    return [
        _Rule(values, f"rule.interval[{index}]", version, second, timezone).schedule()
        for index, values in enumerate(_rules(parameters))
    ]


def lateness_of(parameters: Mapping[str, Any]) -> Lateness:
    """A grace period outside the range is brought into it. Raises ValueError."""
    policy = _fixed(parameters.get("misfirePolicy"), "misfirePolicy") or Lateness().policy
    if policy not in _MISFIRE_POLICIES:
        raise ValueError(f"misfirePolicy: must be one of {', '.join(_MISFIRE_POLICIES)}, not {policy!r}")
    path = "misfireGraceSeconds"
    grace = _whole_number(_fixed(parameters.get(path), path) or 0, path, 0, None)
    return Lateness(policy, min(max(grace, _SHORTEST_GRACE), _LONGEST_GRACE) if grace else None)


def _second_of(workflow_id: str, node_id: str) -> int:
    """A fixed second for each node, so that the many rules on the full hour do not all start together."""
    digest = hashlib.sha256(f"{workflow_id}:{node_id}:second".encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:4], "big") % 60


def _rules(parameters: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    rules = _fixed(_object(parameters.get("rule"), "rule").get("interval"), "rule.interval") or [{}]
    if not isinstance(rules, list):
        raise ValueError("rule.interval: must be a list of rules")
    return [_object(rule, f"rule.interval[{index}]") for index, rule in enumerate(rules)]


@dataclass(frozen=True, slots=True)
class _Rule:
    """Reads only the values that its `field` uses: exports keep stale ones from earlier choices."""

    values: Mapping[str, Any]
    path: str
    version: float
    second: int
    timezone: str

    def schedule(self) -> dict[str, Any]:
        field = self._value("field", "days")
        if field == "cronExpression":
            return self._cron(self._expression())
        if not isinstance(field, str) or field not in _INTERVALS:
            raise ValueError(f"{self.path}.field: must be {', '.join(_INTERVALS)} or cronExpression, not {field!r}")
        default, largest = _INTERVALS[field]
        every = self._number(f"{field}Interval", default, 1, largest if self.version >= _RANGES_CHECKED_FROM else None)
        if field == "seconds":
            return self._cron(f"*/{every} * * * * *")
        if field == "minutes":
            if 60 % every:
                return {"kind": "interval", "seconds": 60 * every, "second": self.second}
            return self._cron(f"{self.second} */{every} * * * *")
        minute = self._number("triggerAtMinute", 0, 0, 59)
        cron = self._cron(f"{self.second} {minute} {self._hour_and_date(field, every)}")
        return cron if every == 1 else cron | {"kind": "recurring_cron", "every": every, "unit": field}

    def _hour_and_date(self, unit: str, every: int) -> str:
        if unit == "hours":
            return f"{_step(every, 24)} * * *"
        hour = self._number("triggerAtHour", 0, 0, 23)
        if unit == "days":
            return f"{hour} * * *"
        if unit == "weeks":
            return f"{hour} * * {self._weekdays()}"
        return f"{hour} {self._number('triggerAtDayOfMonth', 1, 1, 31)} {_step(every, 12)} *"

    def _weekdays(self) -> str:
        path = f"{self.path}.triggerAtDay"
        chosen = self._value("triggerAtDay", [0])
        listed = chosen if isinstance(chosen, list) else [chosen]
        # Sorted, so that ticking the same days in another order is not a change of rule.
        return ",".join(map(str, sorted({_whole_number(_fixed(day, path), path, 0, 7) % 7 for day in listed}))) or "*"

    def _expression(self) -> str:
        expression = self._value("expression", None)
        if not isinstance(expression, str):
            raise ValueError(f"{self.path}.expression: needs a cron expression, such as 0 9 * * MON-FRI")
        return expression

    def _cron(self, expression: str) -> dict[str, Any]:
        return {"kind": "cron", "expression": expression, "timezone": self.timezone}

    def _number(self, name: str, default: int, low: int, high: int | None) -> int:
        return _whole_number(self._value(name, default), f"{self.path}.{name}", low, high)

    def _value(self, name: str, default: object) -> object:
        value = _fixed(self.values.get(name), f"{self.path}.{name}")
        return default if value in (None, "") else value


def _step(every: int, cycle: int) -> str:
    """A cron step restarts with each day or year, so it keeps its spacing only if it divides them."""
    return "*" if cycle % every else f"*/{every}"


def _fixed(value: object, path: str) -> object:
    """A value without the `=` that the editor leaves on one that was once an expression."""
    if not isinstance(value, str):
        return value
    if "{{" in value:
        raise ValueError(f"{path}: a schedule is planned ahead, so it takes a fixed value, not an expression")
    return value.strip().removeprefix("=").strip()


def _object(value: object, path: str) -> Mapping[str, Any]:
    value = _fixed(value, path) or {}
    if not isinstance(value, Mapping):
        raise ValueError(f"{path}: must be an object, not {value!r}")
    return value


def _whole_number(value: object, path: str, low: int, high: int | None) -> int:
    if digits := _WHOLE_NUMBER.fullmatch(str(value)):
        number = int(digits[1])
        if number >= low and (high is None or number <= high):
            return number
    bounds = f"of {low} or more" if high is None else f"from {low} to {high}"
    raise ValueError(f"{path}: must be a whole number {bounds}, not {value!r}")
