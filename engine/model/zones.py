"""Time zones as people type them."""

import re
from functools import cache
from zoneinfo import available_timezones

_WHOLE_HOURS = re.compile(r"(?:utc|gmt)?_?([+-])_?0?([0-9]{1,2})(?::?00)?")


def zone_name(typed: str) -> str:
    """The IANA spelling, whatever the case and the spaces. A name that has none comes back as it is."""
    key = "/".join("_".join(part.split()) for part in typed.lower().split("/"))
    if offset := _WHOLE_HOURS.fullmatch(key):
        key = f"etc/gmt{'-' if offset[1] == '+' else '+'}{offset[2]}"  # these names count westwards
    return _spellings().get(key, typed)


@cache
def _spellings() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
