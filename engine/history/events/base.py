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
    _OPTIONAL: ClassVar[tuple[str, ...]]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls._OPTIONAL = tuple(each.name for each in fields(dataclass(cls)) if each.default is None)
        if hasattr(cls, "TYPE"):
            _TYPES[cls.TYPE] = cls

    def encode(self) -> tuple[dict[str, Json], dict[str, Json]]:
        """The facts, and the rest. An optional field that is not set takes no room."""
        data = vars(self).copy()
        if self.sharing:
            del data["sharing"]
        for name in self._OPTIONAL:
            if data[name] is None:
                del data[name]
        return {name: data.pop(name) for name in self.FACTS if name in data}, data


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
