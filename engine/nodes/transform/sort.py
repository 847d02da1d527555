"""Sort: orders items by their fields, by a comparison written in JavaScript, or at random."""

import math
import random
from collections.abc import Iterator, Sequence

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, in_use, needed_by, require, rows, unsupported_options
from engine.context.scripts import Scripts
from engine.expressions import UNDEFINED
from engine.model.comparisons import is_absent
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.javascript import to_number, to_string
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow

_TYPES = ("simple", "random", "code")
_ORDERS = ("ascending", "descending")
_DEFAULT_CODE = "return a.json.myField < b.json.myField ? -1 : a.json.myField > b.json.myField ? 1 : 0"


class Sort(NodeType):
    TYPE = "n8n-nodes-base.sort"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        yield from unsupported_options(node.parameters.get("options", {}), ("disableDotNotation",))
        for field in rows(_parameters_in_use(node), "sortFieldsUi", "sortField"):
            require(field, "fieldName")
            check_choice(field, "order", *_ORDERS)
        if choice(node.parameters, "type", *_TYPES) == "code":
            _sorting_function(node.parameters)

    async def execute(self, context: NodeContext) -> Outputs:
        items, parameters = context.items, await context.resolve_once(_parameters_in_use(context.node))
        match choice(parameters, "type", *_TYPES):
            case "simple":
                order = _by_fields(items, parameters)
            case "random":
                order = random.sample(range(len(items)), len(items))
            case _:
                scripts = Scripts(context)
                call = scripts.call(_sorting_function(parameters), [{"json": item["json"]} for item in items])
                await scripts.run()
                order = call.result()
        return [[paired(items[index], index) for index in order]]


def _parameters_in_use(node: Node) -> dict[str, Json]:
    parameters = {"type": "simple"} | node.parameters
    needed = needed_by(parameters, "type", {"simple": ["sortFieldsUi", "options"], "code": ["code"]})
    return in_use(parameters, "type", *needed)


def _by_fields(items: Sequence[Item], parameters: dict[str, Json]) -> list[int]:
    fields = rows(parameters, "sortFieldsUi", "sortField")
    if not fields:
        raise NodeError("no field to sort by is named")
    dotted = not parameters.get("options", {}).get("disableDotNotation")
    order = list(range(len(items)))
    for field in reversed(fields):  # each pass is stable, so the first field counts most
        name = to_string(field.get("fieldName", ""))
        values = [get_field(item["json"], name, dotted) for item in items]
        if values and all(value is UNDEFINED for value in values):
            raise NodeError(f'no item has the field "{name}" to sort by')
        order.sort(key=_keys(values).__getitem__, reverse=choice(field, "order", *_ORDERS) == "descending")
    return order


def _keys(values: list[Json]) -> list[tuple[int, float | str]]:
    """A missing value comes first, then what counts as a number, then text without regard to case."""
    is_all_text = all(isinstance(value, str) or is_absent(value) for value in values)

    def key(value: Json) -> tuple[int, float | str]:
        if value is UNDEFINED:
            return 0, 0
        number = math.nan if is_all_text and value is not None else to_number(value)
        return (2, to_string(value).lower()) if math.isnan(number) else (1, number)

    return [key(value) for value in values]


def _sorting_function(parameters: dict[str, Json]) -> str:
    code = to_string(parameters.get("code", _DEFAULT_CODE))
    if "return" not in code:
        raise NodeError("the code that compares items has no return statement")
    if "}}" in code:
        raise NodeError('"}}" in the code that compares items is not supported: put a space between the braces')
    compare = f"(a, b) => {{\n{code}\n}}"
    return f"(items) => items.map((_, at) => at).sort((x, y) => ({compare})(items[x], items[y]))"


NODE_TYPES = [Sort()]
