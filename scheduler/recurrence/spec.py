"""From the `schedule` JSON object to a recurrence, or to a refusal that names the field and the cause."""

import json
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Literal, NotRequired, get_args, get_type_hints
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, with_config
from typing_extensions import TypedDict

from scheduler.recurrence.base import InvalidRecurrence, Recurrence
from scheduler.recurrence.cron import Cron
from scheduler.recurrence.elapsed import Interval, OneOff
from scheduler.recurrence.recurring import RecurringCron, Unit
from scheduler.recurrence.syntax import parse_pattern

_Spec = Mapping[str, object]


class _ByPattern(TypedDict):
    expression: Annotated[str, Field(description="A cron expression.", examples=["0 9 * * MON-FRI"])]
    timezone: Annotated[str, Field(description="The IANA time zone that it is read in.", examples=["Europe/Berlin"])]


@with_config(extra="forbid")
class CronRecurrence(_ByPattern):
    kind: Annotated[Literal["cron"], Field(description="Falls due whenever the expression matches.")]


@with_config(extra="forbid")
class IntervalRecurrence(TypedDict):
    kind: Annotated[Literal["interval"], Field(description="Falls due at a fixed distance, in elapsed time.")]
    seconds: Annotated[int, Field(description="The time between two runs.", ge=1)]
    second: NotRequired[Annotated[int | None, Field(description="The second of the first run.", ge=0, le=59)]]


@with_config(extra="forbid")
class OneOffRecurrence(TypedDict):
    kind: Annotated[Literal["one_off"], Field(description="Falls due once.")]
    at: Annotated[datetime, Field(description="When it falls due.")]


@with_config(extra="forbid")
class RecurringCronRecurrence(_ByPattern):
    kind: Annotated[Literal["recurring_cron"], Field(description="Follows the expression only in every nth period.")]
    every: Annotated[int, Field(description="How many periods lie from one that counts to the next.", ge=2)]
    unit: Annotated[Unit, Field(description="The length of a period.")]


RecurrenceJson = CronRecurrence | IntervalRecurrence | OneOffRecurrence | RecurringCronRecurrence

_FIELDS = {
    get_args(get_type_hints(shape)["kind"])[0]: [name for name in shape.__annotations__ if name != "kind"]
    for shape in get_args(RecurrenceJson)
}
_SHOWN_LENGTH = 60


def parse_recurrence(spec: object) -> Recurrence:
    if not isinstance(spec, Mapping):
        raise InvalidRecurrence("schedule", f"must be an object with a kind, not {_shown(spec)}")
    kind = _choice(spec, "kind", _FIELDS)
    for key in spec:
        if key != "kind" and key not in _FIELDS[kind]:
            raise InvalidRecurrence(key, f"is not a field of kind {kind}, which takes {', '.join(_FIELDS[kind])}")
    match kind:
        case "cron":
            return _cron(spec)
        case "interval":
            second = None if spec.get("second") is None else _whole_number(spec, "second", 0, 59)
            return Interval(_whole_number(spec, "seconds", 1), second)
        case "one_off":
            return OneOff(_instant(spec, "at"))
        case _:
            return RecurringCron(_cron(spec), _whole_number(spec, "every", 2), Unit(_choice(spec, "unit", tuple(Unit))))


def _cron(spec: _Spec) -> Cron:
    return Cron(parse_pattern(_text(spec, "expression")), _zone(_text(spec, "timezone")))


@cache
def _zone(name: str) -> ZoneInfo:
    if name in _zone_names():
        return ZoneInfo(name)
    spellings = {known.lower(): known for known in _zone_names()}
    similar = get_close_matches(name[:_SHOWN_LENGTH].lower(), spellings, n=1)
    example = spellings[similar[0]] if similar else "Europe/Berlin"
    raise InvalidRecurrence("timezone", f"must be an IANA time zone such as {example}, not {_shown(name)}")


@cache
def _zone_names() -> set[str]:
    return available_timezones() - {"localtime"}  # that one would differ from instance to instance


def _instant(spec: _Spec, field: str) -> datetime:
    text = _text(spec, field)
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidRecurrence(field, f"must be a time such as 2030-01-31T09:00:00Z, not {_shown(text)}") from None
    raise InvalidRecurrence(field, f"needs a time that ends in Z or an offset such as +02:00, not {_shown(text)}")


def _whole_number(spec: _Spec, field: str, low: int, high: int | None = None) -> int:
    value = _required(spec, field)
    if isinstance(value, float) and value.is_integer():  # in JSON, 60.0 is 60
        value = int(value)
    if type(value) is int and value >= low and (high is None or value <= high):
        return value
    bounds = f"of {low} or more" if high is None else f"from {low} to {high}"
    raise InvalidRecurrence(field, f"must be a whole number {bounds}, not {_shown(value)}")


def _choice(spec: _Spec, field: str, choices: Collection[str]) -> str:
    value = spec.get(field)
    if isinstance(value, str) and value in choices:
        return value
    found = "but is missing" if value is None else f"not {_shown(value)}"
    raise InvalidRecurrence(field, f"must be one of {', '.join(choices)}, {found}")


def _text(spec: _Spec, field: str) -> str:
    value = _required(spec, field)
    if not isinstance(value, str):
        raise InvalidRecurrence(field, f"must be text, not {_shown(value)}")
    return value


def _required(spec: _Spec, field: str) -> object:
    if field not in spec:
        raise InvalidRecurrence(field, "is required")
    return spec[field]


def _shown(value: object) -> str:
    text = json.dumps(value, default=repr)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."
