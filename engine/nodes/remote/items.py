"""A function's input and result as items. An item is an object, so any other value stands under `$value`."""

from collections.abc import Sequence

from engine.model.values import Item, Json

_VALUE = "$value"


def item_of(value: Json) -> Item:
    return {"json": value if isinstance(value, dict) and value.keys() != {_VALUE} else {_VALUE: value}}


def items_of(given: Json, *, for_function: bool) -> list[Item]:
    """A workflow takes a list as so many items."""
    if for_function:
        return [item_of(given)]
    if given is None or given == []:
        return [item_of({})]
    return [item_of(each) for each in (given if isinstance(given, list) else [given])]


def value_of(items: Sequence[Item]) -> Json:
    """Of the first."""
    fields = items[0]["json"] if items else None
    return fields[_VALUE] if isinstance(fields, dict) and fields.keys() == {_VALUE} else fields
