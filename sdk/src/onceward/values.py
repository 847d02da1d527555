"""Python values on their way into the log and back."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter, ValidationError

Json: TypeAlias = Any
Duration: TypeAlias = timedelta | float  # a number is in seconds

_DEEPEST = 100
_CENTURY_SECONDS = 100 * 366 * 86400


def seconds_in(duration: Duration) -> float:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else float(duration)
    if not abs(seconds) <= _CENTURY_SECONDS:
        raise ValueError(f"a duration must be at most 100 years, not {duration}")
    return seconds


def key_text(key: object) -> str:
    """A number is the same key as its text, so 42, 42.0 and "42" are one."""
    if key is None or isinstance(key, bool | bytes | Mapping | Set | list | tuple):
        raise TypeError(f"a key must be text, a number or an id such as a UUID, not {type(key).__name__}")
    return storable(str(int(key) if isinstance(key, float) and key.is_integer() else key).strip())


def storable(text: str) -> str:
    """Raises ValueError for half of a surrogate pair."""
    text.encode()
    return text


def in_utc(moment: datetime) -> datetime:
    if moment.utcoffset() is None:
        raise ValueError(f"the datetime {moment} needs a time zone")
    return moment.astimezone(UTC)


def encode(value: object, adapter: TypeAdapter[Any], max_bytes: float = math.inf) -> Json:
    """Raises ValueError if the value cannot be stored, or would not come back as its annotation says."""
    try:
        value = adapter.validate_python(value)
    except ValidationError as error:
        raise ValueError(f"it does not fit its annotation: {problems_in(error)}") from None
    plain = _dumped(value, adapter)
    if (size := len(json.dumps(plain, allow_nan=False, ensure_ascii=False).encode())) > max_bytes:
        raise ValueError(f"it has {size:,} bytes, and the limit is {max_bytes:,.0f}")
    if size > 2 * _DEEPEST and _depth(plain) > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} levels deep")
    if not _is_equal(value, back := decode(plain, adapter)):
        _check_is_same(value, back)
        if (again := _dumped(back, adapter)) != plain and _unordered(again) != _unordered(plain):
            raise ValueError(
                "it would come back with other values, as when a validator changes it or an alias hides it"
            )
    return plain


def decode(stored: Json, adapter: TypeAdapter[Any], name: str = "") -> Any:
    """From JSON text, so that a strict model takes a date as text, and each reader gets a copy of its own."""
    try:
        return adapter.validate_json(json.dumps(stored), by_alias=True, by_name=True)
    except ValidationError as error:
        raise ValueError(problems_in(error, name)) from None


def problems_in(error: ValidationError, whole: str = "") -> str:
    """Names each field and its fault, and quotes no value. `whole` names the value that has those fields."""
    faults = ((".".join(map(str, each["loc"])) or whole, each["msg"]) for each in error.errors())
    return "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults)


def is_record(value: object) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(value)


def _dumped(value: object, adapter: TypeAdapter[Any]) -> Json:
    return adapter.dump_python(value, mode="json", by_alias=True, round_trip=True)


def _unordered(plain: Json) -> Json:
    """Since a set is dumped in any order."""
    if isinstance(plain, list):
        return sorted(map(_unordered, plain), key=repr)
    return {key: _unordered(each) for key, each in plain.items()} if isinstance(plain, dict) else plain


def _is_equal(value: object, back: object) -> bool:
    with suppress(AttributeError):  # a bare BaseModel, which is what a type variable gives, cannot be compared
        return value == back
    return False


def _check_is_same(value: object, back: object) -> None:
    """Less than equality, since a value without an annotation comes back in its JSON form."""
    if _is_equal(value, back):
        return
    if isinstance(value, Secret | SecretStr | SecretBytes):
        raise ValueError("it holds a secret, which would come back as asterisks")
    if is_record(back) and _class_of(value) is not _class_of(back):
        kinds = f"{type(value).__name__} would come back as {type(back).__name__}"
        raise ValueError(f"{kinds}, so name each class in the annotation, with a field that tells them apart")
    for pair in zip(_members_of(value), _members_of(back), strict=False):
        _check_is_same(*pair)


def _class_of(value: object) -> type:
    """Without the arguments of a generic model."""
    return getattr(type(value), "__pydantic_generic_metadata__", {}).get("origin") or type(value)


def _members_of(value: Any) -> Iterable[object]:
    if isinstance(value, BaseModel):
        return dict(value).values()
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()


def _depth(value: Json) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [child for each in level for child in (each.values() if isinstance(each, dict) else each)]
    return depth
