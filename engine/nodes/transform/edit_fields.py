"""Edit Fields (Set): gives each item new fields, and keeps some, all or none of its old ones."""

from collections.abc import Callable, Iterable, Iterator

from engine.context.itemwise import ItemwiseNode, for_each_item, planned, with_json
from engine.context.node_context import NodeContext
from engine.context.parameters import (
    check_choice,
    choice,
    field_names,
    in_use,
    needed_by,
    require,
    rows,
    unsupported_options,
)
from engine.context.scripts import Call, Scripts, script
from engine.expressions import Resolved
from engine.expressions.template import take_apart
from engine.model.comparisons import is_absent, is_truthy
from engine.model.conversion import TYPES, as_json, as_text, convert, wrong_type
from engine.model.errors import NodeError
from engine.model.fields import get_field, last_step, remove_field, set_field
from engine.model.javascript import to_string
from engine.model.values import Item, Json, Outputs, fields_of
from engine.model.workflow import Node, Workflow, per_node
from engine.nodes.transform.loose_json import read_loose_object

_OPTIONS = ("dotNotation", "ignoreConversionErrors", "includeBinary", "stripBinary")
_INCLUDES = ("all", "none", "selected", "except")
_FIELD_LISTS = {"selected": ["includeFields"], "except": ["excludeFields"]}
_DEFAULT_JSON = {"my_field_1": "value", "my_field_2": 1}
_FIELD_DEFAULTS = {"stringValue": "", "numberValue": "", "booleanValue": "true", "arrayValue": "", "objectValue": "{}"}
# n8n checks or converts these types, and leaves a value of any other type, such as "json" or "any", as it is.
_UNSUPPORTED_TYPES = ("binary", "form-fields", "jwt", "options", "string-alphanumeric", "time", "url")
_VALUE_DEFAULTS = {"boolean": False, "number": 0, "string": ""}


class EditFields(ItemwiseNode):
    TYPE = "n8n-nodes-base.set"
    VERSIONS = (1, 2, 3, 3.1, 3.2, 3.3, 3.4, 3.5)

    def problems(self, node: Node, workflow: Workflow) -> Iterator[str]:
        parameters = _parameters_in_use(node)
        yield from unsupported_options(parameters.get("options", {}), _OPTIONS)
        check_choice(parameters, "include", *_INCLUDES)
        if _is_raw(node):
            require({"jsonOutput": _DEFAULT_JSON} | parameters, "jsonOutput")
            return
        for assignment in rows(parameters, "assignments", "assignments"):
            if isinstance(kind := assignment.get("type"), str) and kind.lower() in _UNSUPPORTED_TYPES:
                yield f'fields of the type "{kind}" are not supported'
        for field in rows(parameters, "fields", "values"):
            choice(field, "type", *_FIELD_DEFAULTS)
        layout = _layout(node.type_version)
        for name in ("values", "fields", "assignments"):
            if name != layout and _has_rows(node.parameters.get(name)) and not _has_rows(parameters.get(layout)):
                yield f'version {node.type_version:g} reads its fields from "{layout}", not from "{name}"'

    async def execute(self, context: NodeContext) -> Outputs:
        if not _has_dates(context.node):
            return await super().execute(context)
        resolved = await self.resolve(context)
        dated = await planned(context, lambda index, scripts: _plan_dates(resolved[index], scripts))
        return await for_each_item(context, lambda index, item: self.transform(context.node, dated[index](), item))

    async def resolve(self, context: NodeContext) -> Resolved:
        node = context.node
        if _is_raw(node):
            return await context.resolve(_template(node), splice_json=True)
        return await context.resolve(_template(node), keep_undefined=True, keep_nan=node.type_version >= 3)

    def transform(self, node: Node, parameters: dict[str, Json], item: Item) -> Iterable[Item]:
        version, options = node.type_version, parameters.get("options", {})
        dotted = options.get("dotNotation", True)
        include = _include(version, parameters)
        fields = {} if include == "none" else _kept_fields(fields_of(item), include, parameters, dotted)
        for name, value in _new_fields(version, parameters):
            if name := as_text(name):
                set_field(fields, name, value, dotted)
        return [with_json(item, fields) if _keeps_files(version, include, options) else {"json": fields}]


def _is_raw(node: Node) -> bool:
    return node.type_version >= 3 and choice(node.parameters, "mode", "manual", "raw") == "raw"


def _layout(version: float) -> str:
    return "values" if version < 3 else "fields" if version < 3.3 else "assignments"


def _has_rows(listed: Json) -> bool:
    return any(listed.values()) if isinstance(listed, dict) else bool(listed)


def _parameters_in_use(node: Node) -> dict[str, Json]:
    version, parameters = node.type_version, node.parameters
    if version < 3:
        return in_use(parameters, "keepOnlySet", "values", "options")
    names = ["mode", "jsonOutput" if _is_raw(node) else _layout(version), "includeOtherFields", "options"]
    if version < 3.3 or parameters.get("includeOtherFields"):
        names += ["include", *needed_by(parameters, "include", _FIELD_LISTS)]
    return in_use(parameters, *names)


_template = per_node(lambda node: take_apart(_parameters_in_use(node)))


def _is_date(assignment: dict[str, Json]) -> bool:
    return assignment.get("type") == "dateTime"


@per_node
def _has_dates(node: Node) -> bool:
    return any(map(_is_date, rows(_parameters_in_use(node), "assignments", "assignments")))


def _plan_dates(parameters: dict[str, Json], scripts: Scripts) -> Callable[[], dict[str, Json]]:
    """Gives the parameters with each date written in ISO 8601, which takes Luxon."""
    assignments = rows(parameters, "assignments", "assignments")
    to_iso = script("iso_date", "read_date", "read_loosely")
    calls = [
        scripts.call(to_iso, as_text(each["value"])) if _is_date(each) and not is_absent(each.get("value")) else None
        for each in assignments
    ]

    def dated(assignment: dict[str, Json], call: Call | None) -> dict[str, Json]:
        try:
            return assignment | {"value": call.result()} if call else assignment
        except NodeError:
            if parameters.get("options", {}).get("ignoreConversionErrors"):
                return assignment
            raise wrong_type(assignment["value"], "date", f'the field "{assignment.get("name")}"') from None

    return lambda: parameters | {"assignments": {"assignments": list(map(dated, assignments, calls))}}


def _include(version: float, parameters: dict[str, Json]) -> str:
    if version < 3:
        return "none" if parameters.get("keepOnlySet") else "all"
    if version >= 3.3 and not parameters.get("includeOtherFields"):
        return "none"
    return choice(parameters, "include", *_INCLUDES)


def _keeps_files(version: float, include: str, options: dict[str, Json]) -> bool:
    if 3 <= version < 3.4:
        return bool(options.get("includeBinary"))
    return include != "none" and not options.get("stripBinary")


def _kept_fields(old: dict[str, Json], include: str, parameters: dict[str, Json], dotted: bool) -> dict[str, Json]:
    kept = {} if include == "selected" else old.copy()
    if include == "selected":
        for name in field_names(parameters.get("includeFields")):
            set_field(kept, last_step(name, dotted), get_field(old, name, dotted), dotted)
    elif include == "except":
        for name in field_names(parameters.get("excludeFields")):
            remove_field(kept, name, dotted)
    return kept


def _new_fields(version: float, parameters: dict[str, Json]) -> Iterable[tuple[Json, Json]]:
    if version < 3:
        return _untyped_values(version, parameters)
    if parameters.get("mode") == "raw":
        return read_loose_object(parameters.get("jsonOutput", _DEFAULT_JSON), "the JSON output").items()
    lenient = parameters.get("options", {}).get("ignoreConversionErrors", False)
    if version >= 3.3:
        return [
            _typed(each.get("name", ""), each.get("value"), each.get("type", "string"), lenient)
            for each in rows(parameters, "assignments", "assignments")
        ]
    return [_typed(*_field(version, each, lenient), lenient) for each in rows(parameters, "fields", "values")]


def _field(version: float, field: dict[str, Json], lenient: bool) -> tuple[Json, Json, str]:
    key = choice(field, "type", *_FIELD_DEFAULTS)
    name, value = field.get("name", ""), field.get(key, _FIELD_DEFAULTS[key])
    if key == "stringValue" and is_absent(value):
        if version == 3:
            value = to_string(value)
        elif version == 3.1 and not lenient:
            raise wrong_type(value, "string", f'the field "{name}"')
    return name, value, key.removesuffix("Value")


def _typed(name: Json, value: Json, kind: Json, lenient: bool) -> tuple[Json, Json]:
    if (kind := as_text(kind).lower()) not in TYPES:
        return name, as_json(value)
    try:
        return name, convert(value, kind, f'the field "{name}"')
    except NodeError:
        if lenient:
            return name, as_json(value)
        raise


def _untyped_values(version: float, parameters: dict[str, Json]) -> Iterator[tuple[Json, Json]]:
    for kind, default in _VALUE_DEFAULTS.items():
        for each in rows(parameters, "values", kind):
            value = each.get("value", default)
            if kind == "boolean":
                value = is_truthy(value)
            elif version == 2 and kind == "number" and isinstance(value, str):
                value = _typed("", value, kind, lenient=True)[1]
            yield each.get("name", "propertyName"), value


NODE_TYPES = [EditFields()]
