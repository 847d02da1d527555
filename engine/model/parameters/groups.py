"""Parameters that hold others."""

from typing import Generic, TypeVar, Unpack

from engine.model.conversion import shown
from engine.model.parameters.base import Parameter, Parameters, Position, Traits
from engine.model.values import Json

_Members = TypeVar("_Members", bound=Parameters)
_Value = TypeVar("_Value")


class Nested(Parameter[_Value], Generic[_Value, _Members]):
    STRICT = True

    def __init__(self, about: str, members: type[_Members], **traits: Unpack[Traits]) -> None:
        super().__init__(about, {}, **traits)
        self.members = members

    def without_expressions(self, value: Json, parameters: Parameters) -> Json:
        """Each member is judged when it is read."""
        return super().without_expressions(value, parameters) if isinstance(value, str) else value

    def _members_in_use(self, value: Json) -> Json:
        return self.members.as_written(value).json if isinstance(value, dict) else value

    def _view(self, value: Json, parameters: Parameters, position: Position) -> _Members:
        if not isinstance(value, dict):
            if not parameters.is_resolved:
                self.without_expressions(value, parameters)  # a whole row may be an expression
            raise self.error(parameters, f"does not have this version's layout: {shown(value)} should be an object")
        return self.members(value, parameters.is_resolved and not self.verbatim, position)


class Group(Nested[_Members, _Members]):
    """An object."""

    KIND = "group"

    def in_use(self, value: Json) -> Json:
        return self._members_in_use(value)

    def read(self, value: Json, parameters: Parameters) -> _Members:
        return self._view(value or {}, parameters, (parameters, self.name, None))


class Options(Group[_Members]):
    """A group in which anything that is switched on and not declared is refused, since n8n may act on it."""

    KIND = "options"

    def __init__(self, members: type[_Members], about: str = "", **traits: Unpack[Traits]) -> None:
        super().__init__(about, members, **traits)


class Rows(Nested[list[_Members], _Members]):
    """A list of objects. The editor stores most as `{under: [...]}`, and a single row without its list."""

    KIND = "rows"

    def __init__(self, about: str, members: type[_Members], under: str | None = None, **traits: Unpack[Traits]) -> None:
        super().__init__(about, members, **traits)
        self.under = under

    def listed(self, value: Json) -> Json:
        """A list, unless the value is an expression or has another layout."""
        if self.under and isinstance(value, dict):
            value = value.get(self.under)
        elif self.under and value and isinstance(value, list):
            return None
        return [] if not value or value == "=" else [value] if isinstance(value, dict) else value

    def in_use(self, value: Json) -> Json:
        if not isinstance(rows := self.listed(value), list):
            return value
        kept = [self._members_in_use(row) for row in rows]
        return {self.under: kept} if self.under else kept

    def read(self, value: Json, parameters: Parameters) -> list[_Members]:
        rows = self.listed(value)
        if not parameters.is_resolved:  # an expression may give the whole list, or a whole row
            for each in rows if isinstance(rows, list) else [rows]:
                self.without_expressions(each, parameters)
        if not isinstance(rows, list):
            layout = f'{{"{self.under}": [...]}}' if self.under else "a list"
            raise self.error(parameters, f"does not have this version's layout: {shown(value)} should be {layout}")
        name = f"{self.name}.{self.under}" if self.under else self.name
        return [self._view(row, parameters, (parameters, name, index)) for index, row in enumerate(rows)]
