"""What the log holds of a function's steps, and which record answers which request."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Sequence

from onceward.digests import digest_of
from onceward.protocol import Kind, Outcome, Record


class History:
    def __init__(self, records: Sequence[Record]) -> None:
        self._outcomes = {
            each["key"]: (place, each["outcome"]) for place, each in enumerate(records) if "outcome" in each
        }
        self._asked: Counter[str] = Counter()
        self._unclaimed: defaultdict[str, OrderedDict[str, Record]] = defaultdict(OrderedDict)  # by name, then key
        for record in records:
            if "/" not in record["key"]:
                self._unclaimed[record["name"]][record["key"]] = record
        self.length = len(records)

    def key_for(self, kind: Kind, name: str, request: object) -> tuple[str, bool]:
        """The key of the next such request, and whether the log knows it."""
        digest = digest_of(kind, name, request)
        self._asked[digest] += 1
        key = f"{digest}.{self._asked[digest]}"
        return key, self._unclaimed[name].pop(key, None) is not None

    def has_unclaimed(self, name: str) -> bool:
        """Whether a record of that name stands which the function has not asked for."""
        return any("reopened" not in each for each in self._unclaimed[name].values())

    def claim_oldest(self, name: str) -> str:
        return self._unclaimed[name].popitem(last=False)[0]

    def outcome(self, key: str) -> tuple[int, Outcome] | None:
        """With its place in the log."""
        return self._outcomes.get(key)
