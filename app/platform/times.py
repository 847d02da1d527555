"""Times and durations as people type and read them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from app.platform.errors import BadInput
from app.platform.fields import shown
from engine.run.check import is_timezone
from scheduler.clock import database_time
from scheduler.database import Database

_DURATION = re.compile(
    r"(?:([0-9]{1,4})w(?:eeks?)?)?(?:([0-9]{1,5})d(?:ays?)?)?(?:([0-9]{1,6})h(?:ours?)?)?"
    r"(?:([0-9]{1,7})m(?:in(?:ute)?s?)?)?(?:([0-9]{1,9})(?:s(?:ec(?:ond)?s?)?)?)?"
)
_UNITS = (604800, 86400, 3600, 60, 1)
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DAY_AND_HOUR = re.compile(r"(yesterday|today|tomorrow)? ?(?:([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?)?")
_TO_THE_MINUTE = re.compile(r"(?:^|[ Tt])[0-9]{1,2}:[0-9]{2}(?:[Zz]|[+-][0-9:]{2,5})?$")


def seconds(text: str | None, option: str) -> int | None:
    if text is None:
        return None
    if (length := _length(text)) is None:
        raise BadInput(f"{option}: must be a duration such as 90s, 15m, 1h30m or 7d, not {shown(text)}")
    return length


class Calendar(NamedTuple):
    """The current time and time zone, which give a meaning to relative times and to times without an offset."""

    now: datetime
    zone: str

    def read(self, text: str, option: str, *, ahead: bool = False) -> datetime:
        """`2h` and `09:00` lie in the past, or with `ahead` in the future."""
        if not is_timezone(self.zone):
            raise BadInput(f"--timezone: {shown(self.zone)} is not an IANA time zone")
        with suppress(ValueError, OverflowError):
            return self._read(" ".join(text.lower().split()), 1 if ahead else -1).astimezone(UTC)
        examples = "2h, 09:00, yesterday, 'yesterday 22:00' or '2030-01-31 09:00'"
        raise BadInput(f"{option}: must be a time such as {examples}, not {shown(text)}")

    def iso(self, text: str | None, option: str, *, ahead: bool = False) -> str | None:
        return None if text is None else self.read(text, option, ahead=ahead).isoformat(timespec="milliseconds")

    def last_of(self, text: str, option: str) -> str:
        """For the end of a range: a time without seconds includes those of its minute that have passed."""
        moment = self.read(text, option)
        if _TO_THE_MINUTE.search(text.strip()):
            moment = max(moment, min(moment + timedelta(seconds=59.999), self.now))
        return moment.isoformat(timespec="milliseconds")

    def written(self, instant: str | datetime | None, *, precise: bool = False) -> str | None:
        if instant is None:
            return None
        moment = datetime.fromisoformat(instant) if isinstance(instant, str) else instant
        local = moment.astimezone(ZoneInfo(self.zone)).replace(tzinfo=None)
        return local.isoformat(" ", "milliseconds" if precise else "seconds")

    def age(self, instant: str) -> str:
        return duration((self.now - datetime.fromisoformat(instant)).total_seconds())

    def _read(self, text: str, direction: int) -> datetime:
        zone = ZoneInfo(self.zone)
        if text == "now":
            return self.now
        # A bare number could be an hour of the day, a year or a length.
        if not text.isdigit() and (length := _length(text.removesuffix(" ago"))) is not None:
            return self.now + timedelta(seconds=length) * (-1 if text.endswith(" ago") else direction)
        if text and (match := _DAY_AND_HOUR.fullmatch(text)):
            day = self.now.astimezone(zone).date() + timedelta(days=_DAYS.get(match[1], 0))
            hour, minute, second = map(int, match.groups("0")[1:])
            moment = datetime.combine(day, time(hour, minute, second), zone)
            wrong_side = (moment.astimezone(UTC) - self.now) * direction < timedelta(0)
            return moment + timedelta(days=direction) if wrong_side and not match[1] else moment
        moment = datetime.fromisoformat(text.upper())
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)


async def calendar_of(database: Database, zone: str) -> Calendar:
    async with database.session() as session:
        return Calendar(await database_time(session), zone)


def duration(length: float) -> str:
    """Formats a length of time in its two largest units."""
    if length < 1:
        return f"{max(length, 0) * 1000:.0f}ms"
    parts: list[str] = []
    rest = int(length)
    for letter, unit in zip("dhms", _UNITS[1:], strict=True):
        count, rest = divmod(rest, unit)
        if count or parts:
            parts.append(f"{count}{letter}" if count else "")
    return "".join(parts[:2])


def _length(text: str) -> int | None:
    match = _DURATION.fullmatch(text.replace(" ", "").lower())
    if not match or not match[0]:
        return None
    return sum(int(count) * unit for count, unit in zip(match.groups("0"), _UNITS, strict=True))
