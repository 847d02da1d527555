"""A function's input and result as items. An item is an object, so any other value stands under `$value`."""

from collections.abc import Sequence

from engine.model.values import Item, Json

_VALUE = "$value"


def item_of(value: Json) -> Item:
    return {"json": value if isinstance(value, dict) and value.keys() != {_VALUE} else {_VALUE: value}}


def value_of(items: Sequence[Item]) -> Json:
    """Of the first."""
    fields = items[0]["json"] if items else None
    return fields[_VALUE] if isinstance(fields, dict) and fields.keys() == {_VALUE} else fields
