"""What a misspelt name was probably meant to be."""

import difflib
from collections.abc import Collection, Iterable

_LONGEST = 200  # comparing takes time with the square of the length
_MOST_SEARCHES = 20


def nearest(typed: str, known: Iterable[str], *, closely: bool = False) -> str | None:
    """`closely` allows only a slip of the keys, for where an unknown name may well be meant as it stands."""
    typed, by_lower_case = typed[:_LONGEST].lower(), {name.lower(): name for name in known}
    for name in difflib.get_close_matches(typed, by_lower_case, n=1, cutoff=0.7):
        if not closely or sorted(name) == sorted(typed) or difflib.SequenceMatcher(None, name, typed).ratio() > 0.85:
            return by_lower_case[name]
    return None


def suggestion(typed: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing if no known name is near."""
    return f'; did you mean "{meant}"?' if (meant := nearest(typed, known)) else ""


class Speller:
    """For names of which a user may have thousands. Each search reads them all, so only the first few are made."""

    def __init__(self, known: Collection[str]) -> None:
        self._known = known
        self._suggestions: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._known

    def suggestion(self, typed: str) -> str:
        if typed not in self._suggestions and len(self._suggestions) < _MOST_SEARCHES:
            self._suggestions[typed] = suggestion(typed, self._known)
        return self._suggestions.get(typed, "")
