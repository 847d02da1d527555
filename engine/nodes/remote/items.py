"""A function's input and result as items. An item is an object, so any other value stands under `$value`."""

from collections.abc import Sequence

from engine.model.values import Item, Json, fields_of

_VALUE = "$value"
_INSTANT = "$scheduledAt"  # beside the input, in the item that a schedule gives a function


def item_of(value: Json) -> Item:
    is_plain = isinstance(value, dict) and value.keys() != {_VALUE} and _INSTANT not in value
    return {"json": value if is_plain else {_VALUE: value}}


def scheduled_item(given: Json, instant: str) -> Item:
    """A schedule's input is an item's JSON already, unless it is a list or missing."""
    return {"json": (given if isinstance(given, dict) else {_VALUE: given}) | {_INSTANT: instant}}


def instant_of(items: Sequence[Item]) -> Json:
    return fields_of(items[0]).get(_INSTANT) if items else None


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
    if isinstance(fields, dict) and _INSTANT in fields:
        fields = {name: value for name, value in fields.items() if name != _INSTANT}
    return fields[_VALUE] if isinstance(fields, dict) and fields.keys() == {_VALUE} else fields
