"""Split Out: makes an item of each element of a list."""

from collections.abc import Iterator
from itertools import zip_longest

from engine.context.itemwise import ItemwiseNode
from engine.context.node_context import NodeContext
from engine.context.parameters import check_option, choice, field_names, in_use, needed_by, unsupported_options
from engine.expressions import UNDEFINED, Resolved
from engine.model.errors import NodeError
from engine.model.fields import get_field, remove_field
from engine.model.parameters import is_blank
from engine.model.values import Item, Json
from engine.model.workflow import Node, Workflow

_INCLUDES = ("noOtherFields", "allOtherFields", "selectedOtherFields")
_FILES = "$binary"


class SplitOut(ItemwiseNode):
    TYPE = "n8n-nodes-base.splitOut"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        check_option({"include": _INCLUDES[0]} | node.parameters, "include", _include)
        check_option(node.parameters, "fieldToSplitOut", _names_to_split)
        options = node.parameters.get("options", {})
        yield from unsupported_options(options, ("destinationFieldName", "disableDotNotation", "includeBinary"))

    async def resolve(self, context: NodeContext) -> Resolved:
        parameters = context.node.parameters
        selected = needed_by(parameters, "include", {"selectedOtherFields": ["fieldsToInclude"]})
        used = in_use(parameters, "fieldToSplitOut", "options", *selected)
        return await context.resolve(used | {"include": parameters.get("include", _INCLUDES[0])})

    def transform(self, node: Node, parameters: dict[str, Json], item: Item) -> Iterator[Item]:
        options = parameters.get("options", {})
        dotted = not options.get("disableDotNotation")
        names = _names_to_split(parameters.get("fieldToSplitOut"))
        destinations = field_names(options.get("destinationFieldName"))
        if destinations and len(destinations) != len(names):
            raise NodeError("there must be as many destination field names as fields to split out")
        include = _include(parameters["include"])
        others = _other_fields(item["json"], include, names, parameters, dotted)
        unwraps = include == "noOtherFields" and len(names) == 1 and not destinations
        for elements in zip_longest(*(_elements(item, name, dotted) for name in names), fillvalue=UNDEFINED):
            made: Item = {"json": others.copy() if include == "allOtherFields" else {}}
            for name, destination, element in zip(names, destinations or names, elements, strict=True):
                if element is UNDEFINED:
                    continue
                if name == _FILES:
                    made["binary"] = element
                elif unwraps and isinstance(element, dict | list):
                    made["json"] = element if isinstance(element, dict) else {str(n): v for n, v in enumerate(element)}
                else:
                    made["json"][destination] = element
            if include == "selectedOtherFields":
                made["json"].update(others)
            if options.get("includeBinary") and "binary" in item:
                made.setdefault("binary", item["binary"])
            yield made


def _include(chosen: Json) -> str | None:
    """With None, each element stays under its field's name and no other field is kept."""
    return None if is_blank(chosen) else choice({"include": chosen}, "include", *_INCLUDES)


def _names_to_split(listed: Json) -> list[str]:
    if not (names := field_names(listed)):
        raise NodeError("no field to split out is named")
    return [name.removeprefix("$json.") for name in names]


def _elements(item: Item, name: str, dotted: bool) -> list[Json]:
    if name == _FILES:
        return [{key: file} for key, file in item.get("binary", {}).items()]
    value = get_field(item["json"], name, dotted)
    if isinstance(value, dict):
        return list(value.values())
    return [] if value is UNDEFINED else value if isinstance(value, list) else [value]


def _other_fields(
    fields: dict[str, Json], include: str | None, split: list[str], parameters: dict[str, Json], dotted: bool
) -> dict[str, Json]:
    if include in ("noOtherFields", None):
        return {}
    if include == "allOtherFields":
        others = fields.copy()
        for name in split:
            remove_field(others, name, dotted)
        return others
    selected = field_names(parameters.get("fieldsToInclude"))
    if not selected:
        raise NodeError("no fields to include are named")
    return {name: value for name in selected if (value := get_field(fields, name, dotted)) is not UNDEFINED}


NODE_TYPES = [SplitOut()]
