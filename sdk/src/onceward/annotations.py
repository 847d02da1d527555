"""What a user's annotations say about the values that are stored."""

import functools
import inspect
import typing
from collections.abc import Callable, Iterator
from types import MethodType, SimpleNamespace
from typing import Any, Self

from pydantic import ConfigDict, PydanticUserError, TypeAdapter

EMPTY_FACTORIES = (list, dict, set, tuple, frozenset, str, int)


def annotation_of(function: Callable[..., object], name: str) -> Any:
    """Only this one is evaluated, since another may name what is imported just for a type checker."""
    while isinstance(function, functools.partial):
        function = function.func
    if isinstance(function, type):
        return function
    owner = function.__self__ if isinstance(function, MethodType) else None
    function = inspect.unwrap(function)
    if not inspect.isroutine(function):
        function = type(function).__call__
    if name not in (written := getattr(function, "__annotations__", {})):
        return Any
    try:
        alone = SimpleNamespace(__annotations__={name: written[name]})
        hint = typing.get_type_hints(alone, getattr(function, "__globals__", {}), include_extras=True)[name]
    except NameError as error:
        raise TypeError(
            f'the annotation of "{name}" in {function.__name__} cannot be read: {error}. Define or import it at the '
            "top of that module"
        ) from None
    if hint is Self and owner is not None:
        return owner if isinstance(owner, type) else type(owner)
    return hint


def adapter_for(annotation: Any, *, base64: bool = True) -> TypeAdapter[Any]:
    """Without `base64`, bytes are UTF-8, as they are when a writer has no annotation."""
    try:
        hash(annotation)
    except TypeError:  # as with a dict in `Annotated`
        return _new_adapter(annotation, base64)
    return _cached_adapter(annotation, base64)


def makes_defaults_anew(adapter: TypeAdapter[Any]) -> bool:
    """Whether a field that is left out may get another value each time, such as a UUID or the time."""
    return any(each.get("default_factory", list) not in EMPTY_FACTORIES for each in _parts_of(adapter.core_schema))


def holds_bytes(adapter: TypeAdapter[Any]) -> bool:
    return any(each.get("type") == "bytes" for each in _parts_of(adapter.core_schema))


def _new_adapter(annotation: Any, base64: bool) -> TypeAdapter[Any]:
    config = ConfigDict(ser_json_inf_nan="constants")  # or NaN would become null
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(annotation, config=config)
    except PydanticUserError:  # a model has its own
        return TypeAdapter(annotation)
    if base64 and holds_bytes(adapter):
        return TypeAdapter(annotation, config=ConfigDict(**config, ser_json_bytes="base64", val_json_bytes="base64"))
    return adapter


_cached_adapter = functools.lru_cache(maxsize=1024)(_new_adapter)


def _parts_of(schema: object) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        if isinstance(schema.get("type"), str):
            yield schema
        schema = list(schema.values())
    if isinstance(schema, list | tuple):
        for each in schema:
            yield from _parts_of(each)
