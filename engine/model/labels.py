"""Labels, which n8n calls custom data: a few short texts by which an execution can be found."""

from collections.abc import Mapping

from engine.model.javascript import to_string
from engine.model.values import Json

MOST_LABELS = 10
LONGEST_KEY = 50
LONGEST_VALUE = 512


class Labels:
    """Those of one try of a node. A label never fails an execution: what does not fit is cut short or left out."""

    def __init__(self, recorded: Mapping[str, str]) -> None:
        self.current = recorded

    def set(self, key: Json, value: Json) -> None:
        if key and isinstance(key, str) and isinstance(value, str | int | float):
            key = key[:LONGEST_KEY]
            if key in self.current or len(self.current) < MOST_LABELS:
                self.current = {**self.current, key: to_string(value)[:LONGEST_VALUE]}
