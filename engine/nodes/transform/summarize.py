"""Summarize: counts, adds up and joins fields over groups of items, like a pivot table."""

import functools
import operator
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from engine.context.itemwise import made_from
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, field_names, rows, unsupported_options
from engine.expressions import UNDEFINED
from engine.model.comparisons import is_absent, ordered
from engine.model.conversion import as_json, as_text, type_of
from engine.model.errors import NodeError
from engine.model.fields import get_field
from engine.model.javascript import to_string
from engine.model.parameters import is_blank
from engine.model.values import Item, Json, Outputs, dump_json
from engine.model.workflow import Node, Workflow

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
_FORMATS = ("separateItems", "singleItem")
_OPTIONS = ("continueIfFieldNotFound", "disableDotNotation", "outputFormat", "skipEmptySplitFields")
_PLAIN_NAME = str.maketrans(". ", "__", '[]"')


class Summarize(NodeType):
    TYPE = "n8n-nodes-base.summarize"
    VERSIONS = (1, 1.1)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        options = node.parameters.get("options", {})
        yield from unsupported_options(options, _OPTIONS)
        if not is_blank(options.get("outputFormat")):
            check_choice(options, "outputFormat", *_FORMATS)
        for summary in rows(node.parameters, "fieldsToSummarize", "values"):
            check_choice(summary, "aggregation", *_PREFIXES)

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await context.resolve_once(context.node.parameters)
        options = parameters.get("options", {})
        summaries = [each for each in rows(parameters, "fieldsToSummarize", "values") if each.get("field")]
        if not summaries:
            raise NodeError("no field to summarize is named")
        is_first_version = context.node.type_version == 1
        table = _Table(context.items, summaries, options, keys_as_text=is_first_version)
        if is_first_version and not options.get("continueIfFieldNotFound"):
            table.require_fields()
        split_by, everything = field_names(parameters.get("fieldsToSplitBy")), range(len(context.items))
        if options.get("outputFormat") and choice(options, "outputFormat", *_FORMATS) == "singleItem":
            return [[made_from(everything, table.nested(everything, split_by))]]
        return [list(table.flat(everything, split_by))]


@dataclass
class _Table:
    items: Sequence[Item]
    summaries: list[dict[str, Json]]
    options: dict[str, Json]
    keys_as_text: bool

    def require_fields(self) -> None:
        for summary in self.summaries:
            if all(value is UNDEFINED for value in self._column(range(len(self.items)), summary["field"])):
                raise NodeError(f'no item has the field "{summary["field"]}" to summarize')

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

    def _column(self, indexes: Sequence[int], name: Json) -> list[Json]:
        name, dotted = as_text(name), not self.options.get("disableDotNotation")
        return [get_field(self.items[index]["json"], name, dotted) for index in indexes]

    def _groups(self, indexes: Sequence[int], name: str, by_text: bool) -> list[tuple[Json, list[int]]]:
        groups: dict[Hashable, tuple[Json, list[int]]] = {}
        for index, value in zip(indexes, self._column(indexes, name), strict=True):
            if not (self.options.get("skipEmptySplitFields") and (_is_empty(value) or value is False)):
                key = _text(value) if by_text or isinstance(value, dict | list) else value
                groups.setdefault(_identity(key), (key, []))[1].append(index)
        return list(groups.values())

    def _summary(self, indexes: Sequence[int]) -> dict[str, Json]:
        fields = {}
        for summary in self.summaries:
            aggregation = choice(summary, "aggregation", *_PREFIXES)
            name = f"{_PREFIXES[aggregation]}_{summary['field']}".translate(_PLAIN_NAME)
            fields[name] = _aggregate(aggregation, self._column(indexes, summary["field"]), summary)
        return fields


def _aggregate(aggregation: str, values: list[Json], summary: dict[str, Json]) -> Json:
    if aggregation in ("min", "max") or not summary.get("includeEmpty"):
        values = [value for value in values if not _is_empty(value)]
    match aggregation:
        case "count":
            return len(values)
        case "countUnique":
            return len(set(map(_identity, values)))
        case "append":
            return list(map(as_json, values))
        case "concatenate":
            separator = summary.get("separateBy", ",")
            return as_text(summary.get("customSeparator") if separator == "other" else separator).join(
                map(_text, values)
            )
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
    return dump_json(value) if isinstance(value, dict | list) else to_string(value)


def _identity(value: Json) -> Hashable:
    """Python takes true for 1, and cannot hash an object."""
    return type_of(value), dump_json(value) if isinstance(value, dict | list) else value


NODE_TYPES = [Summarize()]
