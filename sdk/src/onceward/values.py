"""Python values on their way into the log and back."""

import dataclasses
import functools
import hashlib
import json
import math
import typing
from collections.abc import Callable, Iterator, Mapping, Set
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

Json: TypeAlias = Any
Duration: TypeAlias = timedelta | float  # a number is in seconds

_DEEPEST = 100


def seconds_in(duration: Duration) -> float:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else float(duration)
    if not math.isfinite(seconds):
        raise ValueError(f"a duration must be finite, not {duration}")
    return seconds


def key_text(key: object) -> str:
    """A number is the same key as its text, so 42, 42.0 and "42" are one."""
    if key is None or isinstance(key, bool | bytes | Mapping | Set | list | tuple):
        raise TypeError(f"a key must be text, a number or an id such as a UUID, not {type(key).__name__}")
    return str(int(key) if isinstance(key, float) and key.is_integer() else key).strip()


def in_utc(moment: datetime) -> datetime:
    if moment.utcoffset() is None:
        raise ValueError(f"the datetime {moment} needs a time zone")
    return moment.astimezone(UTC)


@functools.lru_cache(maxsize=1024)
def adapter_for(annotation: Any) -> TypeAdapter[Any]:
    try:
        return TypeAdapter(annotation, config=ConfigDict(ser_json_inf_nan="constants"))  # or NaN would become null
    except PydanticUserError:  # a model has its own
        return TypeAdapter(annotation)


def annotations_of(function: Callable[..., object]) -> dict[str, Any]:
    """None at all if they name something that is out of reach, such as a class local to another function."""
    while isinstance(function, functools.partial):
        function = function.func
    if isinstance(function, type):
        return {"return": function}
    try:
        return typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError):
        return {}


def encode(value: object, adapter: TypeAdapter[Any], max_bytes: float = math.inf) -> Json:
    """Raises ValueError if the value cannot be stored, or would not come back as its annotation says."""
    try:
        value = adapter.validate_python(value)
    except ValidationError as error:
        raise ValueError(f"it does not fit its annotation: {problems_in(error)}") from None
    plain = adapter.dump_python(value, mode="json", by_alias=True, round_trip=True)
    if (size := len(json.dumps(plain, allow_nan=False, ensure_ascii=False).encode())) > max_bytes:
        raise ValueError(f"it has {size:,} bytes, and the limit is {max_bytes:,.0f}")
    if size > 2 * _DEEPEST and _depth(plain) > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} levels deep")
    decode(plain, adapter)
    return plain


def decode(stored: Json, adapter: TypeAdapter[Any], name: str = "") -> Any:
    """From JSON text, so that a strict model takes a date as text, and each reader gets a copy of its own."""
    try:
        return adapter.validate_json(json.dumps(stored))
    except ValidationError as error:
        raise ValueError(problems_in(error, name)) from None


def problems_in(error: ValidationError, whole: str = "") -> str:
    """Names each field and its fault, and quotes no value. `whole` names the value that has those fields."""
    faults = ((".".join(map(str, each["loc"])) or whole, each["msg"]) for each in error.errors())
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults)


def digest_of(*request: object) -> str:
    """The same in every process. An object that is not data, such as a client, counts only by its class."""
    return hashlib.sha256(json.dumps(_comparable(request), sort_keys=True).encode()).hexdigest()[:16]


def _comparable(value: object) -> Json:
    """Fields that were left at their defaults do not count, so that a deploy may add one."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case list() | tuple():
            return [_comparable(each) for each in value]
        case Mapping():
            return {json.dumps(_comparable(key)): _comparable(each) for key, each in value.items()}
        case Set():
            return sorted(json.dumps(_comparable(each), sort_keys=True) for each in value)
        case BaseModel():
            fields = type(value).model_fields
            return {
                name: _comparable(each) for name, each in value if name not in fields or each != fields[name].default
            }
        case functools.partial():
            return _comparable([value.args, value.keywords])
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            pairs = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
            return {field.name: _comparable(each) for field, each in pairs if each != field.default}
        case Iterator():  # reading it would use it up
            return type(value).__qualname__
    return to_jsonable_python(value, bytes_mode="base64", fallback=lambda other: type(other).__qualname__)


def _depth(value: Json) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [child for each in level for child in (each.values() if isinstance(each, dict) else each)]
    return depth
