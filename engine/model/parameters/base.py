"""What all kinds of parameter share: a name, a default, and the conditions under which one is in use."""

import copy
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeAlias, TypedDict, TypeVar, Unpack, overload

from pydantic.alias_generators import to_camel

from engine.model.errors import NodeError
from engine.model.values import Json, dump_json

_Value = TypeVar("_Value", covariant=True)


class DependsOnItem(NodeError):
    """The parameter is an expression, so only a run can tell its value."""


def is_expression(value: Json) -> bool:
    return isinstance(value, str) and value.startswith("=") and "{{" in value


def is_blank(value: Json) -> bool:
    """Also an expression that was emptied in the editor."""
    return value in (None, "", "=")


class Verbatim(NamedTuple):
    """Carries a value through the evaluation of expressions untouched."""

    value: Json


Condition: TypeAlias = tuple["Parameter[Any]", tuple[Json, ...]]  # the parameter has one of these values


@dataclass(frozen=True)
class When:
    """Holds if all the conditions of any alternative do. They speak of parameters that are declared earlier."""

    alternatives: tuple[tuple[Condition, ...], ...] = ((),)

    def __and__(self, other: "When") -> "When":
        return When(tuple(ours + theirs for ours in self.alternatives for theirs in other.alternatives))

    def __or__(self, other: "When") -> "When":
        return When(self.alternatives + other.alternatives)

    def __str__(self) -> str:
        return ", or ".join(dict.fromkeys(" and ".join(map(_in_words, each)) for each in self.alternatives))


def _in_words(condition: Condition) -> str:
    parameter, values = condition
    return f'"{parameter.name}" is {" or ".join(map(dump_json, values))}'


class Traits(TypedDict, total=False):
    name: str  # in the JSON, if it is not the attribute's name in camel case
    when: When  # otherwise it is left out, since exports keep what other modes left behind
    # It must not be blank, or the workflow cannot be published. "as written" lets an expression give a blank.
    required: bool | Literal["as written"]
    strict: bool  # a written value that does not fit keeps the workflow from being published, and is no mere warning
    keeps_null: bool  # a written null is its value, and does not stand for the default
    fixed: bool  # it is needed before any item exists, so it cannot be an expression
    verbatim: bool  # the node evaluates it by itself, if at all


class Parameter(Generic[_Value]):
    KIND: ClassVar[str]
    STRICT: ClassVar[bool] = False  # the default of the trait

    def __init__(self, about: str, default: Json, **traits: Unpack[Traits]) -> None:
        self.about = about
        self.default = default
        self.name = traits.get("name", "")
        self.when = traits.get("when", When())
        self.required = traits.get("required", False)
        self.fixed = traits.get("fixed", False)
        self.strict = traits.get("strict", bool(self.STRICT or self.required or self.fixed))
        self.keeps_null = traits.get("keeps_null", False)
        self.verbatim = traits.get("verbatim", False)
        self.is_optional = False

    def optional(self) -> "Parameter[_Value | None]":
        """Reads as None when it is left out or blank."""
        self.default, self.is_optional = None, True
        return self

    def with_default(self, default: Json) -> Self:
        """A copy, for a version that differs only in this."""
        other = copy.copy(self)
        other.default = default
        return other

    def only(self, when: When) -> Self:
        """A copy with a further condition, for a declaration that inherits this one and uses it in some modes."""
        narrowed = copy.copy(self)
        narrowed.when = when & self.when
        return narrowed

    def is_(self, *values: Json) -> When:
        return When((((self, values),),))

    def __set_name__(self, owner: type, attribute: str) -> None:
        self.name = self.name or to_camel(attribute.removesuffix("_"))

    @overload
    def __get__(self, parameters: None, owner: type) -> Self: ...
    @overload
    def __get__(self, parameters: "Parameters", owner: type | None = None) -> _Value: ...
    def __get__(self, parameters: "Parameters | None", owner: type | None = None) -> Self | _Value | None:
        if parameters is None:
            return self
        value = written = parameters.json.get(self.name, self.default)
        if self.verbatim:
            value = value.value if isinstance(value, Verbatim) else value
        elif not parameters.is_resolved:
            value = self.without_expressions(value, parameters)
        if (self.is_optional or self.required) and value in (None, ""):
            if not self.required:
                return None
            if not (self.required == "as written" and (parameters.is_resolved or written == "=")):
                raise self.error(parameters, "must not be empty")
        return self.read(value, parameters)

    def read(self, value: Json, parameters: "Parameters") -> _Value:
        """Converts a value that holds no expression, or raises an `error`."""
        raise NotImplementedError

    def in_use(self, value: Json) -> Json:
        """What is kept of a value as it was written."""
        return value

    def without_expressions(self, value: Json, parameters: "Parameters") -> Json:
        """The editor leaves a `=` in front of some fixed values."""
        if is_expression(value):
            raise self.error(parameters, "cannot be an expression", DependsOnItem)
        if isinstance(value, dict):
            return {key: self.without_expressions(each, parameters) for key, each in value.items()}
        if isinstance(value, list):
            return [self.without_expressions(each, parameters) for each in value]
        return value.removeprefix("=") if isinstance(value, str) else value

    def error(self, parameters: "Parameters", why: str, kind: type[NodeError] = NodeError) -> NodeError:
        return kind(f'"{parameters.path_of(self.name)}" {why}')


# Where nested parameters are: their parent, their name in it, and their row. Their path is built only for a message.
Position: TypeAlias = tuple["Parameters", str, int | None]


class Parameters:
    """The base of a declaration. A subclass takes over its parameters, and may replace one or remove it with None."""

    __slots__ = ("__dict__", "is_resolved", "json", "position")

    DECLARED: ClassVar[Mapping[str, Parameter[Any]]] = {}  # by their names in the JSON
    ATTRIBUTES: ClassVar[Mapping[str, Parameter[Any]]] = {}  # the same, by their names in Python
    IGNORED: ClassVar[tuple[str, ...]] = ()  # what n8n's editor stores beside them, to no effect on a run
    TAKES_ANY: ClassVar[bool] = False  # those that are not declared are kept as they are

    def __init_subclass__(cls) -> None:
        attributes = {name: each for base in reversed(cls.__mro__) for name, each in vars(base).items()}
        cls.ATTRIBUTES = {name: each for name, each in attributes.items() if isinstance(each, Parameter)}
        cls.DECLARED = {each.name: each for each in cls.ATTRIBUTES.values()}

    def __init__(self, json: dict[str, Json], is_resolved: bool = True, position: Position | None = None) -> None:
        self.json = json
        self.is_resolved = is_resolved  # its expressions have been replaced by their values
        self.position = position

    @classmethod
    def as_written(cls, json: dict[str, Json]) -> Self:
        """Those that are in use, with their expressions still in them. Null stands for the default."""
        used = cls(dict(json) if cls.TAKES_ANY else {}, is_resolved=False)
        for name, parameter in cls.DECLARED.items():
            is_given = name in json and (json[name] is not None or parameter.default is None or parameter.keeps_null)
            if is_given and used.uses(parameter):
                kept = parameter.in_use(json[name])
                used.json[name] = Verbatim(kept) if parameter.verbatim else kept
        return used

    def uses(self, parameter: Parameter[Any]) -> bool:
        return any(all(map(self._may_hold, conditions)) for conditions in parameter.when.alternatives)

    def unmet(self, parameter: Parameter[Any]) -> When:
        """What would have to hold besides, for a parameter to be in use."""
        ways = When(())
        for conditions in parameter.when.alternatives:
            ways |= functools.reduce(When.__and__, map(self._unmet, conditions), When())
        return ways

    def _unmet(self, condition: Condition) -> When:
        if (deciding := self.DECLARED.get(condition[0].name)) is None:
            return When(())
        if self.uses(deciding):
            return When() if self._may_hold(condition) else When(((condition,),))
        is_default = deciding.default in condition[1]
        return self.unmet(deciding) & (When() if is_default else When(((condition,),)))

    def _may_hold(self, condition: Condition) -> bool:
        parameter, values = condition
        if (deciding := self.DECLARED.get(parameter.name)) is None or not self.uses(deciding):
            return False
        try:
            return deciding.__get__(self) in values
        except NodeError as error:
            return isinstance(error, DependsOnItem)

    def path_of(self, name: str) -> str:
        if self.position is None:
            return name
        parent, own_name, row = self.position
        return f"{parent.path_of(own_name)}{'' if row is None else f'[{row}]'}.{name}"
