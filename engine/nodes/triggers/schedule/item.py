"""The item that a Schedule Trigger emits."""

import functools
from datetime import datetime
from zoneinfo import ZoneInfo

# Spelled out, because strftime's names follow the process's locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)
_ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


@functools.lru_cache(maxsize=256)  # many runs share an instant
def trigger_item(instant: datetime, timezone: str) -> dict[str, str]:
    """Describes the due instant, not the real start, in the workflow's zone."""
    local = instant.astimezone(ZoneInfo(timezone))
    timestamp = local.isoformat(timespec="milliseconds")
    offset = timestamp[len("2026-03-02T09:05:09.000") :]
    month = _MONTHS[local.month - 1]
    time = f"{local.hour % 12 or 12}:{local:%M:%S} {'am' if local.hour < 12 else 'pm'}"
    return {
        "timestamp": timestamp,
        "Readable date": f"{month} {local.day}{_ORDINAL_SUFFIXES.get(local.day, 'th')} {local.year}, {time}",
        "Readable time": time,
        "Day of week": _WEEKDAYS[local.weekday()],
        "Year": str(local.year),
        "Month": month,
        "Day of month": f"{local:%d}",
        "Hour": f"{local:%H}",
        "Minute": f"{local:%M}",
        "Second": f"{local:%S}",
        "Timezone": f"{timezone} (UTC{offset})",
    }
