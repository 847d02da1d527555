import heapq
import math
import random
from collections.abc import Callable, Iterable, Sequence

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.scripts import Scripts
from engine.expressions import UNDEFINED
from engine.model.comparisons import is_absent
from engine.model.errors import NodeError, Unsupported
from engine.model.fields import get_field
from engine.model.javascript import to_number, to_string
from engine.model.parameters import Choice, Flag, Options, Parameters, Rows, Script, Text
from engine.model.values import Item, Json, Outputs, paired
from engine.model.workflow import Node, Workflow
from engine.threads import collect

_RUN = 5000


class SortField(Parameters):
    field_name = Text("The field to sort by. `a.b` names a nested one.", required="as written")
    order = Choice("Whether the smallest or the largest value comes first.", "ascending", "descending")


class SortOptions(Parameters):
    disable_dot_notation = Flag("Takes a name with dots as one key, and not as a nested field.")


class SortParameters(Parameters):
    type = Choice("Whether to sort by fields, at random or with code.", "simple", "random", "code", fixed=True)
    sort_fields_ui = Rows(
        "The fields, the most important first.", SortField, "sortField", when=type.is_("simple"), fixed=True
    )
    code = Script(
        "JavaScript that compares the items `a` and `b`, and returns a negative number if `a` comes first.",
        "return a.json.myField < b.json.myField ? -1 : a.json.myField > b.json.myField ? 1 : 0",
        when=type.is_("code"),
        fixed=True,
    )
    options = Options(SortOptions, when=type.is_("simple"), fixed=True)


class Sort(NodeType[SortParameters]):
    """Orders items by their fields, by a comparison written in JavaScript, or at random."""

    TYPE = "n8n-nodes-base.sort"
    TITLE = "Sort"
    VERSIONS = versions(SortParameters, 1)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        _sorting_function(self.parameters(node).code)
        return ()

    async def execute(self, context: NodeContext) -> Outputs:
        items, parameters = context.items, await self.resolve_once(context)
        match parameters.type:
            case "simple":
                order = await context.compute(_by_fields, items, parameters)
            case "random":
                order = await context.compute(random.sample, range(len(items)), len(items))
            case _:
                order = await _by_code(context, parameters.code)
        return [await collect(paired(items[index], index) for index in order)]


async def _by_code(context: NodeContext, code: str) -> Json:
    await context.check_script(code)  # a syntax error below would quote the function around the code
    scripts = Scripts(context)
    call = scripts.call(_sorting_function(code), [{"json": item["json"]} for item in context.items])
    await scripts.run()
    return call.result()


def _by_fields(items: Sequence[Item], parameters: SortParameters) -> list[int]:
    if not (fields := parameters.sort_fields_ui):
        raise NodeError("no field to sort by is named")
    dotted = not parameters.options.disable_dot_notation
    order = list(range(len(items)))
    for field in reversed(fields):  # each pass is stable, so the first field counts most
        name = field.field_name
        values = [get_field(item["json"], name, dotted) for item in items]
        if values and all(value is UNDEFINED for value in values):
            raise NodeError(f'no item has the field "{name}" to sort by')
        order = _sorted(order, _keys(values).__getitem__, reverse=field.order == "descending")
    return order


def _sorted(order: list[int], key: Callable[[int], tuple[int, float | str]], *, reverse: bool) -> list[int]:
    """In runs that are then merged, since no other thread can run during one call of `sorted`."""
    if len(order) <= _RUN:
        return sorted(order, key=key, reverse=reverse)
    runs = [sorted(order[start : start + _RUN], key=key, reverse=reverse) for start in range(0, len(order), _RUN)]
    return list(heapq.merge(*runs, key=key, reverse=reverse))


def _keys(values: list[Json]) -> list[tuple[int, float | str]]:
    """A missing value comes first, then what counts as a number, then text without regard to case."""
    is_all_text = all(isinstance(value, str) or is_absent(value) for value in values)

    def key(value: Json) -> tuple[int, float | str]:
        if value is UNDEFINED:
            return 0, 0
        number = math.nan if is_all_text and value is not None else to_number(value)
        return (2, to_string(value).lower()) if math.isnan(number) else (1, number)

    return [key(value) for value in values]


def _sorting_function(code: str) -> str:
    if "return" not in code:
        raise NodeError("the code that compares items has no return statement")
    if "}}" in code:
        raise Unsupported('"}}" in the code that compares items is not supported: put a space between the braces')
    compare = f"(a, b) => {{\n{code}\n}}"
    return f"(items) => items.map((_, at) => at).sort((x, y) => ({compare})(items[x], items[y]))"


NODE_TYPES = [Sort()]
