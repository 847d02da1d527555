"""JSON that was put together from text and expressions, and is therefore often not quite JSON."""

import contextlib
import re
from collections import Counter

import json_repair

from engine.model.conversion import parse_literal, shown
from engine.model.errors import NodeError
from engine.model.values import Json, dump_json, parse_json

MAX_REPAIRED_LENGTH = 100_000

_STRING_OR_MISSING_VALUE = re.compile(
    r'("(?:[^"\\]|\\.)*+"?)|(?<=:)\s*+(?=[,}])|\bundefined\b(?=\s*+[,}\]])', re.DOTALL
)
# Escapes, punctuation, zeros that a number may shed, and constants that are spelled anew.
_NOT_CONTENT = re.compile(r"\\u\w{4}|\\.|[\W0]|None|True|False")


def read_loose_object(written: Json, what: str) -> dict[str, Json]:
    """Mends stray quotes, raw line breaks, missing values, commas and braces, and takes off a Markdown fence."""
    try:
        value = parse_literal(written)
    except ValueError as error:
        if len(written) > MAX_REPAIRED_LENGTH:
            limit = f"only up to {MAX_REPAIRED_LENGTH:,} characters are repaired"
            raise NodeError(f"{what} is not valid JSON ({limit}): {error}") from None
        value = _repaired(written.strip().removeprefix("```json").strip("`").strip())
    if not isinstance(value, dict):
        raise NodeError(f"{what} must be a JSON object, not {shown(written)}")
    return value


def _repaired(text: str) -> Json:
    """None if a repair would drop something, such as text around the object."""
    if text.startswith("{") and (text.endswith("}") or text.count("{") > text.count("}")):
        text = _STRING_OR_MISSING_VALUE.sub(lambda found: found[1] or "null", text)
        with contextlib.suppress(ValueError, RecursionError):
            mended = dump_json(json_repair.loads(text, skip_json_loads=True))
            if _content(text) <= _content(mended):
                return parse_json(mended)
    return None


def _content(text: str) -> Counter[str]:
    return Counter(_NOT_CONTENT.sub("", text))
