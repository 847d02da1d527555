"""What a misspelt name was probably meant to be."""

import difflib
from collections.abc import Iterable

_LONGEST = 200  # comparing takes time with the square of the length


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing if no known name is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(typed[:_LONGEST].lower(), by_lower_case, n=1, cutoff=0.7)
    return f'; did you mean "{by_lower_case[nearest[0]]}"?' if nearest else ""
