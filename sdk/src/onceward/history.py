"""What the log holds of a function's steps, and which record answers which request."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from onceward.protocol import Kind, Outcome, Record
from onceward.values import digest_of


class History:
    def __init__(self, records: Sequence[Record]) -> None:
        self._outcomes = {
            each["key"]: (place, each["outcome"]) for place, each in enumerate(records) if "outcome" in each
        }
        self._asked: Counter[str] = Counter()
        self._unclaimed: defaultdict[str, dict[str, None]] = defaultdict(dict)  # keys by name, oldest first
        for record in records:
            if "/" not in record["key"]:
                self._unclaimed[record["name"]][record["key"]] = None
        self.length = len(records)

    def key_for(self, kind: Kind, name: str, request: object) -> tuple[str, bool]:
        """The key of the next such request, and whether the log knows it."""
        digest = digest_of(kind, name, request)
        self._asked[digest] += 1
        key = f"{digest}.{self._asked[digest]}"
        return key, self.claim(name, key)

    def claim(self, name: str, key: str) -> bool:
        return self._unclaimed[name].pop(key, False) is None

    def unclaimed(self, name: str) -> str | None:
        """The oldest key under that name which the function has not asked for."""
        return next(iter(self._unclaimed[name]), None)

    def outcome(self, key: str) -> tuple[int, Outcome] | None:
        """With its place in the log."""
        return self._outcomes.get(key)
