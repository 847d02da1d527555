"""Aggregate: gathers fields of all items, or the items themselves, into lists in one item."""

from collections import Counter
from collections.abc import Iterator, Sequence

from engine.context.itemwise import made_from
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import check_choice, choice, field_names, in_use, needed_by, rows, unsupported_options
from engine.model.comparisons import is_absent
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.fields import get_field, last_step, set_field
from engine.model.parameters import is_blank
from engine.model.values import Binary, Item, Json, Outputs
from engine.model.workflow import Node, Workflow

_MODES = ("aggregateIndividualFields", "aggregateAllItemData")
_INCLUDES = ("allFields", "specifiedFields", "allFieldsExcept")
_NEEDS = {_MODES[0]: ["fieldsToAggregate"], _MODES[1]: ["destinationFieldName", "include"]}
_FIELD_LISTS = {"specifiedFields": ["fieldsToInclude"], "allFieldsExcept": ["fieldsToExclude"]}
_OPTIONS = ("disableDotNotation", "mergeLists", "includeBinaries", "keepOnlyUnique", "keepMissing")


class Aggregate(NodeType):
    TYPE = "n8n-nodes-base.aggregate"
    VERSIONS = (1,)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        parameters = _parameters_in_use(node.parameters)
        check_choice(parameters, "aggregate", *_MODES)
        check_choice(parameters, "include", *_INCLUDES)
        yield from unsupported_options(parameters.get("options", {}), _OPTIONS)

    async def execute(self, context: NodeContext) -> Outputs:
        parameters = await context.resolve_once(_parameters_in_use(context.node.parameters))
        options = parameters.get("options", {})
        gather = _whole_items if choice(parameters, "aggregate", *_MODES) == "aggregateAllItemData" else _fields
        item = gather(context.items, parameters)
        if options.get("includeBinaries") and (files := _files(context.items, options.get("keepOnlyUnique", False))):
            item["binary"] = files
        return [[item]]


def _parameters_in_use(exported: dict[str, Json]) -> dict[str, Json]:
    parameters = {"aggregate": _MODES[0]} | exported
    if parameters["aggregate"] == "=":
        parameters["aggregate"] = "aggregateAllItemData"
    if is_blank(parameters.get("include")):
        # Under an emptied expression the editor shows both lists, and the one that is filled in counts.
        filled = (include for include, (name,) in _FIELD_LISTS.items() if parameters.get(name))
        parameters["include"] = next(filled, "allFields") if parameters.get("include") == "=" else "allFields"
    names = [*needed_by(parameters, "aggregate", _NEEDS), "options"]
    if "include" in names:
        names += needed_by(parameters, "include", _FIELD_LISTS)
    return {"aggregate": parameters["aggregate"]} | in_use(parameters, *names)


def _whole_items(items: Sequence[Item], parameters: dict[str, Json]) -> Item:
    include = choice(parameters, "include", *_INCLUDES)
    wanted = include == "specifiedFields"
    names = set(field_names(parameters.get("fieldsToInclude" if wanted else "fieldsToExclude")))
    kept = {index: item["json"] for index, item in enumerate(items)}
    if include != "allFields" and names:
        chosen = ({key: value for key, value in item["json"].items() if (key in names) == wanted} for item in items)
        kept = {index: fields for index, fields in enumerate(chosen) if fields}
    return made_from(kept, {as_text(parameters.get("destinationFieldName", "data")): list(kept.values())})


def _fields(items: Sequence[Item], parameters: dict[str, Json]) -> Item:
    fields = rows(parameters, "fieldsToAggregate", "fieldToAggregate")
    if not fields and "fieldsToAggregate" in parameters:
        raise NodeError("no field to aggregate is named")
    options = parameters.get("options", {})
    dotted = not options.get("disableDotNotation")
    gathered: dict[str, Json] = {}
    seen = set()
    for field in fields:
        name = as_text(field.get("fieldToAggregate"))
        renamed = as_text(field.get("outputFieldName")) if field.get("renameField") else ""
        if (renamed or name) in seen:
            raise NodeError(f'the output field "{renamed or name}" is used more than once')
        seen.add(renamed or name)
        if name:
            values = [get_field(item["json"], name, dotted) for item in items]
            set_field(gathered, renamed or last_step(name, dotted), list(_listed(values, options)), dotted)
    return made_from(range(len(items)), gathered)


def _listed(values: list[Json], options: dict[str, Json]) -> Iterator[Json]:
    keeps_missing = options.get("keepMissing")
    for value in values:
        if isinstance(value, list):
            elements = value if keeps_missing else [each for each in value if each is not None]
            yield from elements if options.get("mergeLists") else [elements]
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
