"""What an event is, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from types import MappingProxyType
from typing import Any, ClassVar, dataclass_transform

from engine.history.references import Sharing
from engine.model.errors import CorruptHistory, UnknownEvent
from engine.model.values import Json

IN_OUTPUTS = MappingProxyType({"outputs": 3})  # the outputs, an output and an item

_TYPES: dict[str, type["Event"]] = {}


@dataclass_transform(field_specifiers=(field,))
class Event:
    TYPE: ClassVar[str]
    VERSION: ClassVar[int] = 1
    FACTS: ClassVar[tuple[str, ...]] = ()
    IS_RESULT: ClassVar[bool] = False  # shows that the execution is getting somewhere
    IS_INLINE: ClassVar[bool] = False  # its data is small, and the log's own projections read it
    # The fields whose large values other events may refer to, each with how many levels of it are the event's own.
    CARRIES: ClassVar[Mapping[str, int]] = {}
    sharing: Sharing | None = None  # no field: `SharedValues` sets it on a large event
    _FIELDS: ClassVar[tuple[tuple[str, bool, bool], ...]]  # each name, whether it is a fact, and whether it is optional
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls._FIELDS = tuple(
            (each.name, each.name in cls.FACTS, each.default is None) for each in fields(dataclass(cls))
        )
        if hasattr(cls, "TYPE"):
            _TYPES[cls.TYPE] = cls

    def encode(self) -> tuple[dict[str, Json], dict[str, Json]]:
        """The facts, and the rest. An optional field that is not set takes no room."""
        facts: dict[str, Json] = {}
        data: dict[str, Json] = {}
        for name, is_fact, is_optional in self._FIELDS:
            if (value := getattr(self, name)) is not None or not is_optional:
                (facts if is_fact else data)[name] = value
        return facts, data


class Referring(Event):
    """May be stored with references in place of large values. Without any, it is stored as the version before."""

    shared: int | None = field(default=None, kw_only=True)  # the bytes that its references save


def versions() -> dict[str, int]:
    return {name: cls.VERSION for name, cls in _TYPES.items()}


def decode(type_name: str, version: int, stored: dict[str, Json]) -> Event:
    """Fields that a later release added are passed over; a change that cannot be ignored raises `VERSION`."""
    cls = _TYPES.get(type_name)
    if cls is None or version > cls.VERSION:
        raise UnknownEvent(f"this release does not know {type_name} version {version}")
    if not stored.keys() <= cls.__dataclass_fields__.keys():
        stored = {name: value for name, value in stored.items() if name in cls.__dataclass_fields__}
    try:
        return cls(**stored)
    except TypeError as error:
        raise CorruptHistory(f"{type_name}: {error}") from None
