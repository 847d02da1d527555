"""From n8n's search criteria, such as `["UNSEEN", ["FROM", "shop"]]`, to the terms of an IMAP search."""

import re
from collections.abc import Iterator
from datetime import date

from engine.model.conversion import as_text, parse_literal, shown
from engine.model.dates import parse_date
from engine.model.errors import NodeError
from engine.model.values import Json

_STATES = ("ANSWERED", "DELETED", "DRAFT", "FLAGGED", "SEEN")
_ALONE = ("ALL", "NEW", "OLD", "RECENT", *_STATES, *(f"UN{state}" for state in _STATES))
_WITH_TEXT = ("BCC", "BODY", "CC", "FROM", "SUBJECT", "TEXT", "TO", "X-GM-RAW", "X-GM-LABELS")
_WITH_DATE = ("BEFORE", "ON", "SINCE", "SENTBEFORE", "SENTON", "SENTSINCE")
_WITH_WORD = ("LARGER", "SMALLER", "KEYWORD", "UNKEYWORD", "UID", "X-GM-MSGID", "X-GM-THRID")
_WORD = re.compile(r"[\w$.:,*-]+", re.ASCII)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def search_terms(written: Json) -> list[bytes]:
    try:
        criteria = parse_literal(written)
    except ValueError:
        criteria = None
    if not isinstance(criteria, list):
        raise NodeError(f'{shown(written)} is not a list such as ["UNSEEN"]')
    return [term.encode(errors="replace") for each in criteria or ["ALL"] for term in _terms(each)]


def day(when: date) -> str:
    return f"{when.day}-{_MONTHS[when.month - 1]}-{when.year}"


def _terms(criterion: Json) -> Iterator[str]:
    name, *values = criterion if isinstance(criterion, list) and criterion else [criterion]
    if (key := as_text(name).strip().upper()).startswith("!"):
        yield "NOT"
    yield (key := key.removeprefix("!"))
    if key == "OR" and len(values) == 2:
        yield from (term for each in values for term in _terms(each))
    elif (key in _WITH_TEXT and len(values) == 1) or (key == "HEADER" and len(values) == 2):
        yield from map(_text, values)
    elif key in _WITH_DATE and len(values) == 1:
        yield _day(as_text(values[0]))
    elif key in _WITH_WORD and _WORD.fullmatch(word := ",".join(map(as_text, values))):
        yield word
    elif key not in _ALONE or values:
        raise NodeError(f'{shown(criterion)} is not a criterion such as "UNSEEN" or ["FROM", "shop"]')


def _text(value: Json) -> str:
    """What is not ASCII is sent with its length instead of quotes."""
    text = re.sub(r"[\0\r\n]", " ", as_text(value)).encode(errors="replace").decode()
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"' if text.isascii() else text


def _day(text: str) -> str:
    """The day as it is written, whatever time and zone follow it."""
    if not (moment := parse_date(iso[0] if (iso := _ISO_DAY.match(text)) else text)):
        raise NodeError(f"{shown(text)} is not a date")
    return day(moment)
