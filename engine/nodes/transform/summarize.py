import functools
import operator
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from engine.context.itemwise import made_from
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.expressions import UNDEFINED
from engine.model.comparisons import is_absent, ordered
from engine.model.conversion import as_json, type_of
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.javascript import to_string
from engine.model.parameters import Choice, Flag, Names, Options, Parameters, Rows, Text
from engine.model.values import Item, Json, Outputs, dump_json

_PREFIXES = {
    "count": "count",
    "countUnique": "unique_count",
    "sum": "sum",
    "average": "average",
    "min": "min",
    "max": "max",
    "append": "appended",
    "concatenate": "concatenated",
}
_PLAIN_NAME = str.maketrans(". ", "__", '[]"')


class Summary(Parameters):
    aggregation = Choice("What to work out. The result is named after it and the field, as in `sum_price`.", *_PREFIXES)
    field = Text("The field to summarize. A row without one is skipped.")
    include_empty = Flag("Also counts, appends or joins values that are missing, null or empty.")
    separate_by = Text("The text between two values, or `other`.", ",", when=aggregation.is_("concatenate"))
    custom_separator = Text("The text between two values.", when=separate_by.is_("other"))


class SummarizeOptions(Parameters):
    continue_if_field_not_found = Flag("Lets version 1 go on when no item has a field, as later versions always do.")
    disable_dot_notation = Flag("Takes a name with dots as one key, and not as a nested field.")
    output_format = Choice(
        "Gives an item for each group, which is the default, or one item with the groups nested by their values.",
        *("separateItems", "singleItem"),
    ).optional()
    skip_empty_split_fields = Flag("Leaves out the items whose value to group by is missing, null, empty or false.")


class SummarizeParameters(Parameters):
    fields_to_summarize = Rows("What to work out for each group.", Summary, "values", fixed=True)
    fields_to_split_by = Names("The fields to group the items by. Without any, all items are one group.")
    options = Options(SummarizeOptions, fixed=True)


class Summarize(NodeType[SummarizeParameters]):
    """Counts, adds up and joins fields over groups of items, like a pivot table."""

    TYPE = "n8n-nodes-base.summarize"
    TITLE = "Summarize"
    VERSIONS = versions(SummarizeParameters, 1, 1.1)

    async def execute(self, context: NodeContext) -> Outputs:
        return await context.compute(self._summarized, context, await self.resolve_once(context))

    def _summarized(self, context: NodeContext, parameters: SummarizeParameters) -> Outputs:
        options, summaries = parameters.options, [each for each in parameters.fields_to_summarize if each.field]
        if not summaries:
            raise NodeError("no field to summarize is named")
        is_first_version, dotted = context.node.type_version == 1, not options.disable_dot_notation
        table = _Table(context.items, summaries, dotted, options.skip_empty_split_fields, keys_as_text=is_first_version)
        if is_first_version and not options.continue_if_field_not_found:
            table.require_fields()
        split_by, everything = parameters.fields_to_split_by, range(len(context.items))
        if options.output_format == "singleItem":
            return [[made_from(everything, table.nested(everything, split_by))]]
        return [list(table.flat(everything, split_by))]


@dataclass
class _Table:
    items: Sequence[Item]
    summaries: list[Summary]
    dotted: bool
    skips_empty_keys: bool
    keys_as_text: bool

    def require_fields(self) -> None:
        for summary in self.summaries:
            if all(value is UNDEFINED for value in self._column(range(len(self.items)), summary.field)):
                raise NodeError(f'no item has the field "{summary.field}" to summarize')

    def flat(self, indexes: Sequence[int], split_by: list[str]) -> Iterator[Item]:
        if not split_by:
            yield made_from(indexes, self._summary(indexes))
            return
        for key, group in self._groups(indexes, split_by[0], self.keys_as_text):
            for item in self.flat(group, split_by[1:]):
                if key is not UNDEFINED:
                    item["json"][split_by[0].translate(_PLAIN_NAME)] = key
                yield item

    def nested(self, indexes: Sequence[int], split_by: list[str]) -> dict[str, Json]:
        if not split_by:
            return self._summary(indexes)
        return {key: self.nested(group, split_by[1:]) for key, group in self._groups(indexes, split_by[0], True)}

    def _column(self, indexes: Sequence[int], name: str) -> list[Json]:
        return [get_field(self.items[index]["json"], name, self.dotted) for index in indexes]

    def _groups(self, indexes: Sequence[int], name: str, by_text: bool) -> list[tuple[Json, list[int]]]:
        groups: dict[Hashable, tuple[Json, list[int]]] = {}
        for index, value in zip(indexes, self._column(indexes, name), strict=True):
            if not (self.skips_empty_keys and (_is_empty(value) or value is False)):
                key = _text(value) if by_text or isinstance(value, (dict, list)) else value
                groups.setdefault(_identity(key), (key, []))[1].append(index)
        return list(groups.values())

    def _summary(self, indexes: Sequence[int]) -> dict[str, Json]:
        fields = {}
        for summary in self.summaries:
            name = f"{_PREFIXES[summary.aggregation]}_{summary.field}".translate(_PLAIN_NAME)
            fields[name] = _aggregate(summary, self._column(indexes, summary.field))
        return fields


def _aggregate(summary: Summary, values: list[Json]) -> Json:
    aggregation = summary.aggregation
    if aggregation in ("min", "max") or not summary.include_empty:
        values = [value for value in values if not _is_empty(value)]
    match aggregation:
        case "count":
            return len(values)
        case "countUnique":
            return len({_identity(value) for value in values})
        case "append":
            return list(map(as_json, values))
        case "concatenate":
            separator = summary.custom_separator if summary.separate_by == "other" else summary.separate_by
            return separator.join(map(_text, values))
        case "min" | "max":
            beats = ordered(operator.lt if aggregation == "min" else operator.gt)
            return functools.reduce(lambda best, value: value if beats(value, best) else best, values or [None])
    numbers = [value for value in values if type_of(value) == "number"]
    total = functools.reduce(operator.add, numbers, 0.0)  # sum() rounds differently from one Python to the next
    if aggregation == "sum":
        return as_json(total)
    return as_json(total / len(numbers)) if numbers else None


def _is_empty(value: Json) -> bool:
    return is_absent(value) or value == ""


def _text(value: Json) -> str:
    return dump_json(value) if isinstance(value, (dict, list)) else to_string(value)


def _identity(value: Json) -> Hashable:
    """Python takes true for 1, and cannot hash an object."""
    return type_of(value), dump_json(value) if isinstance(value, (dict, list)) else value


NODE_TYPES = [Summarize()]
