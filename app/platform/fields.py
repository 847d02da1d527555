"""Reads the fields of a JSON object. Each refusal names the field and the cause."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NoReturn, TypeVar

from app.platform.errors import BadInput
from engine.model.values import Json, dump_json

_SHOWN_LENGTH = 60
_YEARS = range(1970, 9000)
_Choice = TypeVar("_Choice", bound=str)


class Fields:
    """A null is the same as a field that is left out."""

    def __init__(self, value: Json, path: str, known: Collection[str], ignored: Collection[str] = ()) -> None:
        self._prefix = f"{path}." if path else ""
        if not isinstance(value, dict):
            raise BadInput(f"{path}: must be an object with {', '.join(known)}, not {shown(value)}")
        self._values = {name: each for name, each in value.items() if each is not None}
        for name in self._values:
            if name not in known and name not in ignored:
                self.refuse(name[:_SHOWN_LENGTH], f"is not a field here; the fields are {', '.join(known)}")

    def path(self, name: str) -> str:
        return self._prefix + name

    def refuse(self, name: str, cause: str) -> NoReturn:
        raise BadInput(f"{self.path(name)}: {cause}")

    def get(self, name: str, default: Json = None) -> Json:
        return self._values.get(name, default)

    def required(self, name: str) -> Json:
        if name not in self._values:
            self.refuse(name, "is required")
        return self._values[name]

    def text(self, name: str, default: str | None = None) -> str:
        value = self.required(name) if default is None else self.get(name, default)
        if not isinstance(value, str):
            self.refuse(name, f"must be text, not {shown(value)}")
        return value.strip()

    def flag(self, name: str) -> bool:
        value = self.get(name, False)
        if not isinstance(value, bool):
            self.refuse(name, f"must be true or false, not {shown(value)}")
        return value

    def number(self, name: str, default: int, low: int, high: int) -> int:
        value = self.get(name, default)
        if type(value) is not int or not low <= value <= high:
            self.refuse(name, f"must be a whole number from {low} to {high:,}, not {shown(value)}")
        return value

    def choice(self, name: str, default: _Choice, choices: Sequence[_Choice]) -> _Choice:
        value = self.get(name, default)
        if value not in choices:
            self.refuse(name, f"must be one of {', '.join(choices)}, not {shown(value)}")
        return choices[choices.index(value)]

    def listed(self, name: str, most: int) -> list[Json]:
        value = self.required(name)
        if not isinstance(value, list):
            self.refuse(name, f"must be a list, not {shown(value)}")
        if len(value) > most:
            self.refuse(name, f"takes at most {most:,} at once, not {len(value):,}")
        return value

    def time(self, name: str) -> datetime:
        text = self.text(name)
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            self.refuse(name, f"must be a time such as 2030-01-31T09:00:00Z, not {shown(text)}")
        if moment.tzinfo is None:
            self.refuse(name, f"needs a time that ends in Z or an offset such as +02:00, not {shown(text)}")
        self.check_year(name, moment)
        return moment.astimezone(UTC)

    def check_year(self, name: str, moment: datetime) -> None:
        """The ends of the calendar overflow in sums, and the database's driver reads them as infinity."""
        if moment.year not in _YEARS:
            self.refuse(name, f"must lie in the years {_YEARS[0]} to {_YEARS[-1]}")

    def optional_time(self, name: str) -> datetime | None:
        return self.time(name) if name in self._values else None


def shown(value: Json) -> str:
    text = dump_json(value)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}..."
