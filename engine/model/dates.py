"""Dates as feeds, mails and people write them, for feeds and for Wait.

The nodes that n8n builds on `Date.parse` must read just what that reads, so they ask it, in `read_loosely.js`.
"""

import re
from datetime import UTC, datetime, tzinfo

from dateutil import parser

_MAX_LENGTH = 100
_DEFAULTS = datetime(1, 1, 1)  # noqa: DTZ001

# Hours east of UTC. The North American names are RFC 822's. One with several common meanings, such as IST, is left out.
_ZONE_NAMES = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "AST EDT",
    -3.5: "NST",
    -3: "ADT ART BRT",
    -2.5: "NDT",
    0: "UT UTC GMT WET",
    1: "BST CET MET MEZ WAT WEST",
    2: "CAT CEST EET MEST MESZ SAST",
    3: "EAT EEST IDT MSK TRT",
    5: "PKT",
    7: "ICT WIB",
    8: "AWST HKT MYT PHT SGT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_OFFSETS = {name: int(hours * 3600) for hours, names in _ZONE_NAMES.items() for name in names.split()}

# What says nothing new, and what the library would refuse or misread.
_REDUNDANT = re.compile(
    r"""
      ^[^\W\d]+\.?,(?=\s*\d\d?[\s-]+[A-Z])       # the weekday, in any language
    | (?<=[AP])\.M\b\.?                          # the rest of P.M., whose M would pass for a zone
    | (?<=[+-]\d\d:\d\d)\[.*]$                   # Java's name of the zone, after its offset
    | \(.*\)$                                    # a comment
    | (?<![A-Z])(?:GMT|UTC?)\s*(?=[+-]\d)        # the library takes GMT+2 for two hours west, as POSIX does
    | (?:(?<=[+-]\d{4})|(?<=[+-]\d\d:\d\d))\s+[A-Z]{3,5}$  # a zone's name after its offset
    """,
    re.VERBOSE,
)
_NEEDLESS_PM = re.compile(r"(?<![\d:])((?:1[3-9]|2[0-3]):[\d:]+)\s*P\.?M\b\.?")  # the library takes it for a zone
_DAY_FIRST = re.compile(r"(?<![\d.])\d\d?\.\s?\d\d?\.\s?\d\d")


def parse_date(text: str, zone: tzinfo = UTC) -> datetime | None:
    """In UTC, or None if it names no year or an unknown zone. `zone` is for a text that names none.

    As in JavaScript, 01/07/2030 is in January. 01.07.2030 is in July.
    """
    if len(text := text.strip().upper()) > _MAX_LENGTH:
        return None

    def zone_of(name: str | None, offset: int | None) -> tzinfo | int:
        return offset if offset is not None else _OFFSETS[name] if name else zone

    plain = _REDUNDANT.sub(" ", _NEEDLESS_PM.sub(r"\1", text))
    try:
        moment = parser.parse(plain, default=_DEFAULTS, tzinfos=zone_of, dayfirst=bool(_DAY_FIRST.search(text)))
        return moment.astimezone(UTC) if moment.year != _DEFAULTS.year else None
    except (ValueError, ArithmeticError, KeyError):
        return None
