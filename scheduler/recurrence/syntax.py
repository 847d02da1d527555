"""Cron text, checked and expanded to plain values, because croniter's own dialect differs from ours in many details."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from scheduler.recurrence.base import InvalidRecurrence
from scheduler.recurrence.pattern import Pattern

MAX_LENGTH = 1000

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTH_LENGTHS = {
    "january": 31,
    "february": 29,
    "march": 31,
    "april": 30,
    "may": 31,
    "june": 30,
    "july": 31,
    "august": 31,
    "september": 30,
    "october": 31,
    "november": 30,
    "december": 31,
}
_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_UNRESTRICTED = ("*", "?")
_ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_LAST_WEEKDAY = re.compile(r"(\d+|[a-z]{3}|[a-z]+day)l", re.ASCII)
_ZONE_PREFIX = re.compile(r"(?:CRON_)?TZ\s*=\s*\S*", re.IGNORECASE)
_YEARS = re.compile(r"[12]\d{3}\b", re.ASCII)
_NO_FIELD = re.compile(r"[#/.~]|[a-z_]+/[a-z]|utc$")


@dataclass(frozen=True, slots=True)
class _Field:
    name: str
    low: int
    high: int
    cycle: int  # the number of distinct values: weekdays 0 and 7 are one
    names: tuple[str, ...] = ()

    def values(self, items: Iterable[str]) -> tuple[int, ...]:
        return tuple(sorted({self._wrap(value) for item in items for value in self._range(item)}))

    def value(self, word: str) -> int:
        return self._wrap(self._number(word))

    def _wrap(self, value: int) -> int:
        return (value - self.low) % self.cycle + self.low

    def _range(self, item: str) -> range:
        if not item:
            raise _invalid(f"the {self.name} field has an empty list item")
        parts = _ITEM.fullmatch(item)
        if not parts:
            raise _invalid(f"{item!r} in the {self.name} field is not a value, a range (1-5) or a step (*/5)")
        step = int(parts["step"] or 1)
        if step == 0:
            raise _invalid(f"{item!r} in the {self.name} field has a step of 0")
        first = self._number(parts["first"]) if parts["first"] else self.low
        if parts["last"]:
            last = self._number(parts["last"])
        else:
            last = first if parts["first"] and not parts["step"] else self.high
        return range(first, (last if last >= first else last + self.cycle) + 1, step)

    def _number(self, word: str) -> int:
        if word.isdecimal() and self.low <= int(word) <= self.high:
            return int(word)
        for number, name in enumerate(self.names, self.low):
            if word in (name, name[:3]):
                return number
        names = f" or {self.names[0][:3].upper()} to {self.names[-1][:3].upper()}" if self.names else ""
        raise _invalid(f"the {self.name} field takes {self.low} to {self.high}{names}, not {word!r}")


_SECOND = _Field("second", 0, 59, 60)
_MINUTE = _Field("minute", 0, 59, 60)
_HOUR = _Field("hour", 0, 23, 24)
_DAY = _Field("day", 1, 31, 31)
_MONTH = _Field("month", 1, 12, 12, tuple(_MONTH_LENGTHS))
_WEEKDAY = _Field("weekday", 0, 7, 7, _WEEKDAYS)


@lru_cache(maxsize=16384)
def parse_pattern(expression: str) -> Pattern:
    second, minute, hour, day, month, weekday = _six_fields(expression)
    return Pattern(
        seconds=_SECOND.values(second.split(",")),
        minutes=_MINUTE.values(minute.split(",")),
        hours=_HOUR.values(hour.split(",")),
        dates=_dates(day, month, weekday),
    )


def _six_fields(expression: str) -> list[str]:
    if len(expression) > MAX_LENGTH:
        raise _invalid(f"is longer than {MAX_LENGTH} characters")
    text = expression.strip().lower()
    if zone := _ZONE_PREFIX.match(expression.strip()):
        raise _invalid(
            f"names a time zone, which goes in the timezone of the schedule or its workflow: remove {zone[0]!r}"
        )
    if text.startswith("@") and text not in _MACROS:
        raise _invalid(f"{text!r} is not one of {', '.join(_MACROS)}")
    fields = _MACROS.get(text, text).split()
    if len(fields) > 5 and _ends_with_year(fields):
        raise _invalid(
            f"has a year field, which is not supported: remove the last field, {fields[-1]!r}. "
            "A schedule's startAt and endAt keep it to certain years"
        )
    if len(fields) > 5 and (others := [each for each in fields[5:] if _NO_FIELD.match(each)]):
        raise _invalid(f"takes only its fields, and no command, comment or time zone: remove all from {others[0]!r} on")
    if len(fields) not in (5, 6):
        raise _invalid(f"needs 5 fields (minute hour day month weekday) or 6 with seconds first, but has {len(fields)}")
    return fields if len(fields) == 6 else ["0", *fields]


def _ends_with_year(fields: list[str]) -> bool:
    """Quartz puts a year after six fields, and AWS after five. There a `*` is told by the day and weekday before it."""
    if len(fields) > 7:
        return False
    if _YEARS.match(fields[-1]):
        return True
    has_days_early = "?" in (fields[2], fields[4]) or fields[4][:3] in (name[:3] for name in _WEEKDAYS)
    return fields[-1] == "*" and (len(fields) == 7 or has_days_early)


@lru_cache(maxsize=4096)
def _dates(day: str, month: str, weekday: str) -> tuple[str, ...]:
    """Day and weekday are joined by OR, so each becomes alternatives of its own."""
    months = _MONTH.values(month.split(","))
    in_months = _listed(months)
    if day in _UNRESTRICTED and weekday in _UNRESTRICTED:
        return (f"* {in_months} *",)
    alternatives = (
        *(f"{days} {in_months} *" for days in _days(day, months)),
        *(f"* {in_months} {weekdays}" for weekdays in _weekdays(weekday)),
    )
    if not alternatives:
        names = " or ".join(_MONTH.names[number - 1].title() for number in months)
        raise _invalid(f"never falls due, as there is no day {day} in {names}")
    return alternatives


def _days(text: str, months: Iterable[int]) -> Iterator[str]:
    if text in _UNRESTRICTED:
        return
    items = text.split(",")
    if "l" in items:
        yield "L"
    longest = max(_MONTH_LENGTHS[_MONTH.names[number - 1]] for number in months)
    if days := [day for day in _DAY.values(item for item in items if item != "l") if day <= longest]:
        yield _listed(days)


def _weekdays(text: str) -> Iterator[str]:
    if text in _UNRESTRICTED:
        return
    if "#" in text:
        weekday, _, nth = text.partition("#")
        if "," in text or nth.lstrip("0") not in ("1", "2", "3", "4", "5"):
            raise _invalid(f"'#' takes one weekday and a number from 1 to 5, such as FRI#3, not {text!r}")
        yield f"{_WEEKDAY.value(weekday)}#{int(nth)}"
        return
    plain, last = [], set()
    for item in text.split(","):
        if parts := _LAST_WEEKDAY.fullmatch(item):
            last.add(_WEEKDAY.value(parts[1]))
        else:
            plain.append(item)
    if plain:
        yield _listed(_WEEKDAY.values(plain))
    yield from (f"L{weekday}" for weekday in sorted(last))


def _listed(values: Iterable[int]) -> str:
    return ",".join(map(str, values))


def _invalid(cause: str) -> InvalidRecurrence:
    return InvalidRecurrence("expression", cause)
