"""Parameters that hold one value. An expression may give it in another type, so each converts as JavaScript would."""

import math
from collections.abc import Container, Sequence
from typing import Generic, TypeVar, Unpack

from engine.model.comparisons import is_absent, is_truthy
from engine.model.conversion import as_text, shown
from engine.model.errors import Unsupported
from engine.model.javascript import to_number
from engine.model.parameters.base import Parameter, Parameters, Traits
from engine.model.spelling import suggestion
from engine.model.values import Json

_Chosen = TypeVar("_Chosen", str, int)


class Anything(Parameter[Json]):
    KIND = "any"

    def __init__(self, about: str, default: Json = None, **traits: Unpack[Traits]) -> None:
        super().__init__(about, default, **traits)

    def read(self, value: Json, parameters: Parameters) -> Json:
        return value


class Text(Parameter[str]):
    KIND = "text"

    def __init__(self, about: str, default: str = "", **traits: Unpack[Traits]) -> None:
        super().__init__(about, default, **traits)

    def read(self, value: Json, parameters: Parameters) -> str:
        return value if isinstance(value, str) else as_text(value)


class Script(Text):
    """The body of a JavaScript function."""

    KIND = "script"


class Locator(Text):
    """Names a resource, as text or as the editor's `{"mode": ..., "value": ...}`, of which only the value counts."""

    KIND = "locator"

    def in_use(self, value: Json) -> Json:
        return value.get("value") if isinstance(value, dict) else value

    def read(self, value: Json, parameters: Parameters) -> str:
        return super().read(self.in_use(value), parameters)


class Names(Parameter[list[str]]):
    """Typed with commas between them, or given as a list by an expression."""

    KIND = "names"

    def __init__(self, about: str, default: str = "", **traits: Unpack[Traits]) -> None:
        super().__init__(about, default, **traits)

    def read(self, value: Json, parameters: Parameters) -> list[str]:
        names = value.split(",") if isinstance(value, str) else [] if is_absent(value) else value or []
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise self.error(parameters, f"must be text or a list of texts, not {shown(value)}")
        return [name.strip() for name in names if name.strip()]


class Flag(Parameter[bool]):
    KIND = "boolean"

    def __init__(self, about: str, default: bool = False, **traits: Unpack[Traits]) -> None:
        super().__init__(about, default, **traits)

    def read(self, value: Json, parameters: Parameters) -> bool:
        return value if isinstance(value, bool) else is_truthy(value)


_Number = TypeVar("_Number", int, float)


class _Bounded(Parameter[_Number]):
    def __init__(
        self,
        about: str,
        default: float = 0,
        *,
        least: int | None = 0,
        most: int | None = None,
        **traits: Unpack[Traits],
    ) -> None:
        super().__init__(about, default, **traits)
        self.least = least
        self.most = most

    def _number(self, value: Json, parameters: Parameters, whole: bool) -> float:
        number = math.nan if value in (None, "") else to_number(value)
        least, most = -math.inf if self.least is None else self.least, math.inf if self.most is None else self.most
        if math.isfinite(number) and least <= number <= most and (not whole or number.is_integer()):
            return number
        bounds = f", from {least:,} to {most:,}" if most < math.inf else f", {least:,} or more" * (least > -math.inf)
        raise self.error(parameters, f"must be a {'whole ' * whole}number{bounds}, not {shown(value)}")


class Number(_Bounded[float]):
    KIND = "number"

    def read(self, value: Json, parameters: Parameters) -> float:
        return self._number(value, parameters, whole=False)


class Integer(_Bounded[int]):
    KIND = "integer"

    def read(self, value: Json, parameters: Parameters) -> int:
        return int(self._number(value, parameters, whole=True))


class Choice(Parameter[_Chosen], Generic[_Chosen]):
    """The first choice is the default, unless another is named. `unsupported` are those that only n8n has."""

    KIND = "choice"
    STRICT = True

    def __init__(
        self,
        about: str,
        *choices: _Chosen,
        default: _Chosen | None = None,
        unsupported: Container[object] = (),
        **traits: Unpack[Traits],
    ) -> None:
        super().__init__(about, choices[0] if default is None else default, **traits)
        self.choices: tuple[_Chosen, ...] = choices
        self.unsupported = unsupported

    def read(self, value: Json, parameters: Parameters) -> _Chosen:
        if value in self.choices:
            return self.choices[self.choices.index(value)]
        supported = ", ".join(map(str, self.choices))
        why = f"is {shown(value)}, which is not supported (supported: {supported})"
        if value in self.unsupported:
            raise self.error(parameters, why, Unsupported)
        raise self.error(parameters, why + suggestion(as_text(value), map(str, self.choices)))


class Choices(Parameter[list[str]]):
    KIND = "choices"
    STRICT = True

    def __init__(self, about: str, *choices: str, default: Sequence[str] = (), **traits: Unpack[Traits]) -> None:
        super().__init__(about, list(default), **traits)
        self.each = Choice(about, *choices)

    def __set_name__(self, owner: type, attribute: str) -> None:
        super().__set_name__(owner, attribute)
        self.each.name = self.name

    def read(self, value: Json, parameters: Parameters) -> list[str]:
        return [self.each.read(each, parameters) for each in (value if isinstance(value, list) else [value])]
