"""Which of the instance's variables a text reads through `$vars`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from engine.model.values import Json

_READ = re.compile(
    r"""\$vars\b(?:\s*\??\.\s*(\w+)\b(?!\s*\()|(?:\?\.)?\[\s*(['"])(\w+)\2\s*\])?|\$evaluateExpression\b""", re.ASCII
)
_SCRIPTS = ("jsCode", "functionCode", "code")


class VariablesUsed(NamedTuple):
    names: frozenset[str] = frozenset()
    may_be_any: bool = False  # as in `$vars[$json.region]`

    def __bool__(self) -> bool:
        return bool(self.names) or self.may_be_any

    @classmethod
    def by_code(cls, code: str) -> Self:
        found = [after_dot or quoted for after_dot, _, quoted in _READ.findall(code)]
        return cls(frozenset(filter(None, found)), "" in found)

    @classmethod
    def by_parameters(cls, parameters: Json) -> Self:
        return cls.by_code("\n".join(_code_in(parameters)))

    def among(self, stored: Mapping[str, str]) -> dict[str, str | None]:
        """A variable that is not set is None."""
        return {name: stored.get(name) for name in sorted(self.names.union(stored) if self.may_be_any else self.names)}


def _code_in(value: Json, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _code_in(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from _code_in(each)
    elif isinstance(value, str) and (value.startswith("=") or name in _SCRIPTS):
        yield value
