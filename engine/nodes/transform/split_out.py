from collections.abc import Iterator
from itertools import zip_longest

from engine.context.itemwise import ItemwiseNode
from engine.context.node_type import versions
from engine.expressions import UNDEFINED
from engine.model.errors import NodeError
from engine.model.fields import get_field, remove_field
from engine.model.parameters import Choice, Flag, Names, Options, Parameters
from engine.model.values import Item, Json
from engine.model.workflow import Node

_FILES = "$binary"


class _FieldsToSplit(Names):
    STRICT = True

    def read(self, value: Json, parameters: Parameters) -> list[str]:
        if not (names := super().read(value, parameters)):
            raise NodeError("no field to split out is named")
        return [name.removeprefix("$json.") for name in names]


class SplitOutOptions(Parameters):
    destination_field_name = Names("The fields that take the elements, one for each field that is split.")
    disable_dot_notation = Flag("Takes a name with dots as one key, and not as a nested field.")
    include_binary = Flag("Gives each new item the files of the old one.")


class SplitOutParameters(Parameters):
    field_to_split_out = _FieldsToSplit("At least one field that holds a list. `$binary` splits the item's files.")
    include = (
        Choice(
            "Which other fields each new item gets. With `noOtherFields`, one list and no destination, an element "
            "that is an object becomes the item itself. A blank keeps no other fields, and never does that.",
            *("noOtherFields", "allOtherFields", "selectedOtherFields"),
            keeps_null=True,
        )
        .optional()
        .with_default("noOtherFields")
    )
    fields_to_include = Names("The other fields to keep.", when=include.is_("selectedOtherFields"))
    options = Options(SplitOutOptions, fixed=True)


class SplitOut(ItemwiseNode[SplitOutParameters]):
    """Makes an item of each element of a list. Several lists are split side by side."""

    TYPE = "n8n-nodes-base.splitOut"
    TITLE = "Split Out"
    VERSIONS = versions(SplitOutParameters, 1)

    def transform(self, node: Node, parameters: SplitOutParameters, item: Item) -> Iterator[Item]:
        options, include, names = parameters.options, parameters.include, parameters.field_to_split_out
        dotted, destinations = not options.disable_dot_notation, options.destination_field_name
        if destinations and len(destinations) != len(names):
            raise NodeError("there must be as many destination field names as fields to split out")
        others = _other_fields(item["json"], names, parameters, dotted)
        unwraps = include == "noOtherFields" and len(names) == 1 and not destinations
        for elements in zip_longest(*(_elements(item, name, dotted) for name in names), fillvalue=UNDEFINED):
            made: Item = {"json": others.copy() if include == "allOtherFields" else {}}
            for name, destination, element in zip(names, destinations or names, elements, strict=True):
                if element is UNDEFINED:
                    continue
                if name == _FILES:
                    made["binary"] = element
                elif unwraps and isinstance(element, (dict, list)):
                    made["json"] = element if isinstance(element, dict) else {str(n): v for n, v in enumerate(element)}
                else:
                    made["json"][destination] = element
            if include == "selectedOtherFields":
                made["json"].update(others)
            if "binary" in item and options.include_binary:
                made.setdefault("binary", item["binary"])
            yield made


def _elements(item: Item, name: str, dotted: bool) -> list[Json]:
    if name == _FILES:
        return [{key: file} for key, file in item.get("binary", {}).items()]
    value = get_field(item["json"], name, dotted)
    if isinstance(value, dict):
        return list(value.values())
    return [] if value is UNDEFINED else value if isinstance(value, list) else [value]


def _other_fields(
    fields: dict[str, Json], split: list[str], parameters: SplitOutParameters, dotted: bool
) -> dict[str, Json]:
    if parameters.include in ("noOtherFields", None):
        return {}
    if parameters.include == "allOtherFields":
        others = fields.copy()
        for name in split:
            remove_field(others, name, dotted)
        return others
    if not (selected := parameters.fields_to_include):
        raise NodeError("no fields to include are named")
    return {name: value for name in selected if (value := get_field(fields, name, dotted)) is not UNDEFINED}


NODE_TYPES = [SplitOut()]
