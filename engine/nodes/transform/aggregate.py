from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

from engine.context.itemwise import made_from
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.comparisons import is_absent
from engine.model.errors import NodeError
from engine.model.fields import get_field, last_step, set_field
from engine.model.parameters import Choice, Flag, Names, Options, Parameters, Rows, Text, is_blank
from engine.model.values import Binary, Item, Json, Outputs

_FIELDS, _WHOLE_ITEMS = "aggregateIndividualFields", "aggregateAllItemData"


class AggregatedField(Parameters):
    field_to_aggregate = Text("The field whose values are gathered. `a.b` names a nested one.")
    rename_field = Flag("Gives the list another name than the field's own.")
    output_field_name = Text("The name of the list.", when=rename_field.is_(True))


class AggregateOptions(Parameters):
    disable_dot_notation = Flag("Takes a name with dots as one key, and not as a nested field.")
    merge_lists = Flag("Adds the elements of a field that is a list, instead of the list as one element.")
    keep_missing = Flag("Adds null for a value that is missing or null, instead of leaving it out.")
    include_binaries = Flag("Also gathers the files. A name that is taken gets a number, as in `data_1`.")
    keep_only_unique = Flag("Leaves out a file whose content was already gathered.")


class AggregateParameters(Parameters):
    aggregate = Choice("Whether to make a list of each named field, or one list of the items.", _FIELDS, _WHOLE_ITEMS)
    fields_to_aggregate = Rows(
        "The fields to gather.", AggregatedField, "fieldToAggregate", when=aggregate.is_(_FIELDS), strict=False
    )
    destination_field_name = Text("The name of the list.", "data", when=aggregate.is_(_WHOLE_ITEMS))
    include = Choice(
        "Which fields of each item go into the list.",
        *("allFields", "specifiedFields", "allFieldsExcept"),
        when=aggregate.is_(_WHOLE_ITEMS),
    )
    fields_to_include = Names("The fields to keep.", when=include.is_("specifiedFields"))
    fields_to_exclude = Names("The fields to drop.", when=include.is_("allFieldsExcept"))
    options = Options(AggregateOptions, fixed=True)

    @classmethod
    def as_written(cls, json: dict[str, Json]) -> Self:
        """Reads a choice that was left blank, or is an emptied expression (`=`), as n8n does."""
        if json.get("aggregate") == "=":
            json = json | {"aggregate": _WHOLE_ITEMS}
        if is_blank(include := json.get("include")):
            # Under an emptied expression the editor shows both lists, and the one that is filled in counts.
            lists = {"specifiedFields": "fieldsToInclude", "allFieldsExcept": "fieldsToExclude"}
            filled = (choice for choice, name in lists.items() if include == "=" and json.get(name))
            json = json | {"include": next(filled, "allFields")}
        return super().as_written(json)


class Aggregate(NodeType[AggregateParameters]):
    """Gathers fields of all items, or the items themselves, into lists in one item."""

    TYPE = "n8n-nodes-base.aggregate"
    TITLE = "Aggregate"
    VERSIONS = versions(AggregateParameters, 1)

    async def execute(self, context: NodeContext) -> Outputs:
        return [[await context.compute(_aggregated, context.items, await self.resolve_once(context))]]


def _aggregated(items: Sequence[Item], parameters: AggregateParameters) -> Item:
    item = (_whole_items if parameters.aggregate == _WHOLE_ITEMS else _fields)(items, parameters)
    options = parameters.options
    if options.include_binaries and (files := _files(items, options.keep_only_unique)):
        item["binary"] = files
    return item


def _whole_items(items: Sequence[Item], parameters: AggregateParameters) -> Item:
    include = parameters.include
    wanted = include == "specifiedFields"
    names = set(parameters.fields_to_include if wanted else parameters.fields_to_exclude)
    kept = {index: item["json"] for index, item in enumerate(items)}
    if include != "allFields" and names:
        chosen = ({key: value for key, value in item["json"].items() if (key in names) == wanted} for item in items)
        kept = {index: fields for index, fields in enumerate(chosen) if fields}
    return made_from(kept, {parameters.destination_field_name: list(kept.values())})


def _fields(items: Sequence[Item], parameters: AggregateParameters) -> Item:
    fields, options = parameters.fields_to_aggregate, parameters.options
    if not fields and "fieldsToAggregate" in parameters.json:  # left out, it stands for one blank row
        raise NodeError("no field to aggregate is named")
    dotted = not options.disable_dot_notation
    gathered: dict[str, Json] = {}
    seen = set()
    for field in fields:
        name, renamed = field.field_to_aggregate, field.output_field_name if field.rename_field else ""
        if (renamed or name) in seen:
            raise NodeError(f'the output field "{renamed or name}" is used more than once')
        seen.add(renamed or name)
        if name:
            values = [get_field(item["json"], name, dotted) for item in items]
            set_field(gathered, renamed or last_step(name, dotted), list(_listed(values, options)), dotted)
    return made_from(range(len(items)), gathered)


def _listed(values: list[Json], options: AggregateOptions) -> Iterator[Json]:
    keeps_missing, merges = options.keep_missing, options.merge_lists
    for value in values:
        if isinstance(value, list):
            elements = value if keeps_missing else [each for each in value if each is not None]
            yield from elements if merges else [elements]
        elif not is_absent(value):
            yield value
        elif keeps_missing:
            yield None


def _files(items: Sequence[Item], only_unique: bool) -> dict[str, Binary]:
    """A name that is taken gets a number: data, data_1, data_2."""
    files: dict[str, Binary] = {}
    numbers: Counter[str] = Counter()
    contents = set()
    for item in items:
        for name, file in item.get("binary", {}).items():
            if only_unique and file["data"] in contents:
                continue
            contents.add(file["data"])
            key = name
            while key in files:
                numbers[name] += 1
                key = f"{name}_{numbers[name]}"
            files[key] = file
    return files


NODE_TYPES = [Aggregate()]
