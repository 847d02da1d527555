"""How long a node waits."""

import functools
import re
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from dateutil.parser import isoparser

from engine.model.conversion import shown
from engine.model.dates import parse_date
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Choice, Flag, Number, Parameters
from engine.model.values import Json

UNIT_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}
_MAX_YEARS = 100
_ISO = isoparser("T")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_DAY_OR_MONTH_FIRST = re.compile(r"(?<![0-9/:.+-])([0-9]{1,2})[/-]([0-9]{1,2})[/-][0-9]")
_zone_names = functools.cache(available_timezones)


class Amount(Number):
    """JavaScript reads a blank text or an empty list as 0, which would end the wait at once."""

    def read(self, value: Json, parameters: Parameters) -> float:
        if isinstance(value, list) or (isinstance(value, str) and not value.strip()):
            raise self.error(parameters, f"must be a number, not {shown(value)}")
        return super().read(value, parameters)


class WaitLimit(Parameters):
    limit_wait_time = Flag("Gives up at some point, and then passes the input on.")
    limit_type = Choice(
        "Whether it gives up after an interval or at a time.",
        *("afterTimeInterval", "atSpecifiedTime"),
        when=limit_wait_time.is_(True),
    )
    resume_amount = Amount("After how many units it gives up.", 1, when=limit_type.is_("afterTimeInterval"))
    resume_unit = Choice(
        "The unit of `resumeAmount`.", *UNIT_SECONDS, default="hours", when=limit_type.is_("afterTimeInterval")
    )
    max_date_and_time = Anything(
        "When it gives up, such as `2030-01-31T08:00`.", "", when=limit_type.is_("atSpecifiedTime")
    )

    def deadline(self, now: float, timezone: str) -> float | None:
        if not self.limit_wait_time:
            return None
        if self.limit_type == "atSpecifiedTime":
            return moment_of(self.max_date_and_time, timezone)
        return now + seconds_of(self.resume_amount, self.resume_unit)


def seconds_of(amount: float, unit: str) -> float:
    seconds = amount * UNIT_SECONDS[unit]
    if seconds > _MAX_YEARS * 366 * 86400:
        raise NodeError(f"the amount to wait must be a number from 0 up to {_MAX_YEARS} years, not {shown(amount)}")
    return seconds


def moment_of(written: Json, timezone: str) -> float:
    """A time without an offset is in `timezone`, unless it ends in the name of another zone."""
    text = written.strip() if isinstance(written, str) else ""
    if (numbers := _DAY_OR_MONTH_FIRST.search(text)) and _could_be_swapped(*map(int, numbers.groups())):
        raise NodeError(
            f"the time to wait for, {shown(written)}, may have its day or its month first: write it as 2030-01-31"
        )
    rest, _, last_word = text.rpartition(" ")
    if "/" in last_word and last_word in _zone_names():
        text, timezone = rest, last_word
    # A bare number could be an amount, a year or a timestamp. Eight digits are a date in ISO 8601.
    is_number = _NUMBER.fullmatch(text) and not (len(text) == 8 and text.isdigit())
    if is_number or not (moment := _from_iso(text, timezone) or parse_date(text, ZoneInfo(timezone))):
        raise NodeError(f"the time to wait for must be a date and time, such as 2030-01-31T08:00, not {shown(written)}")
    return moment.timestamp()


def _could_be_swapped(first: int, second: int) -> bool:
    return first != second and max(first, second) <= 12


def _from_iso(text: str, timezone: str) -> datetime | None:
    try:
        moment = _ISO.isoparse(text.upper().replace(" ", "T", 1))
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))
