"""Tells one request from another, in the same way in every process."""

import dataclasses
import functools
import hashlib
import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from types import FunctionType, MethodType

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from onceward.annotations import EMPTY_FACTORIES
from onceward.values import Json

_MOST_CARRIED = 200  # values in one variable; reading a whole batch for each of its steps would be quadratic


def digest_of(*request: object) -> str:
    """An object that is not data, such as a client, counts only by its class."""
    comparable = _Reader(lambda other: type(other).__qualname__).read(request)
    return hashlib.sha256(json.dumps(comparable, sort_keys=True).encode()).hexdigest()[:16]


def carried_by(function: object) -> list[Json]:
    """What a callable brings besides its arguments: those of a partial, and small data in its closure or object."""
    if isinstance(function, functools.partial):
        return [function.args, function.keywords, *carried_by(function.func)]
    carried = []
    for variable in _variables_of(function, set()):
        with suppress(_NoSmallData, ValueError):
            carried.append(_Reader(_refuse, _MOST_CARRIED).read(variable))
    return carried


def _variables_of(value: object, seen: set[int]) -> Iterator[object]:
    if isinstance(value, MethodType):
        yield value.__self__
    elif not isinstance(value, FunctionType):
        yield value
    elif id(value) not in seen and not _is_global(value):
        seen.add(id(value))
        for each in _cells_of(value):
            yield from _variables_of(each, seen)
        if value.__name__ == "<lambda>":  # the defaults of any other function are code, which a deploy may change
            yield from value.__defaults__ or ()


def _is_global(function: FunctionType) -> bool:
    """Its closure is then a decorator's state, such as a cache, and says nothing of one request."""
    return getattr(sys.modules.get(function.__module__), function.__name__, None) is function


def _is_default(value: object, field: "FieldInfo | dataclasses.Field[Json]") -> bool:
    factory: Json = field.default_factory
    return bool(value == (factory() if factory in EMPTY_FACTORIES else field.default))


def _cells_of(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield cell.cell_contents


class _NoSmallData(Exception):
    pass


def _refuse(_other: object) -> Json:
    raise _NoSmallData


@dataclasses.dataclass
class _Reader:
    fallback: Callable[[object], Json]
    left: float = math.inf

    def read(self, value: object) -> Json:
        """Fields that were left at their defaults do not count, so that a deploy may add one."""
        self.left -= 1
        if self.left < 0:
            raise _NoSmallData
        match value:
            case None | bool() | int() | float() | str():
                return value
            case list() | tuple():
                return [self.read(each) for each in value]
            case Mapping():
                return {json.dumps(self.read(key)): self.read(each) for key, each in value.items()}
            case Set():
                return sorted(json.dumps(self.read(each), sort_keys=True) for each in value)
            case BaseModel():
                fields = type(value).model_fields
                return {
                    name: self.read(each)
                    for name, each in value
                    if name not in fields or not _is_default(each, fields[name])
                }
            case functools.partial():
                return self.read([value.args, value.keywords])
            case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
                pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
                return {field.name: self.read(each) for field, each in pairs if not _is_default(each, field)}
            case Iterator():  # reading it would use it up
                return self.fallback(value)
        return to_jsonable_python(value, bytes_mode="base64", fallback=self.fallback)
