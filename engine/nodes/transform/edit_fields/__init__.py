from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from engine.context.itemwise import for_each_item, planned, with_json
from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.context.scripts import Call, Scripts, script
from engine.model.comparisons import is_absent
from engine.model.conversion import TYPES, as_json, as_text, convert, wrong_type
from engine.model.errors import LikelyMistake, NodeError
from engine.model.fields import get_field, last_step, remove_field, set_field
from engine.model.javascript import to_string
from engine.model.parameters import DependsOnItem
from engine.model.values import Item, Json, Outputs, fields_of
from engine.model.workflow import Node, Workflow, per_node
from engine.nodes.transform.edit_fields.loose_json import read_loose_object
from engine.nodes.transform.edit_fields.parameters import (
    FIELD_LISTS,
    Assignment,
    Field,
    Values,
    Version1,
    Version3,
    Version33,
)

_AnyVersion: TypeAlias = Version1 | Version3 | Version33
_Fields: TypeAlias = Iterable[tuple[str, Json]]


class _Settings(NamedTuple):
    """What the parameters say apart from the new fields, in the same form for all versions."""

    include: str
    listed: Sequence[str]  # the old fields that `include` selects or drops
    keeps_files: bool
    dotted: bool
    lenient: bool


class EditFields(NodeType[_AnyVersion]):
    """Gives each item new fields, and keeps some, all or none of its old ones."""

    TYPE = "n8n-nodes-base.set"
    TITLE = "Edit Fields"
    VERSIONS = versions(Version1, 1, 2) | versions(Version3, 3, 3.1, 3.2) | versions(Version33, 3.3, 3.4, 3.5)

    def __init__(self) -> None:
        super().__init__()
        self._fixed_settings = per_node(lambda node: _settings_if_fixed(node.type_version, self.parameters(node)))

    def problems(self, node: Node, workflow: Workflow) -> Iterator[NodeError]:
        if _is_raw(node):
            return
        parameters = self.parameters(node)
        own = next(name for name in FIELD_LISTS if name in parameters.DECLARED)
        filled = [name for name in FIELD_LISTS if _has_rows(node.parameters.get(name))]
        error = LikelyMistake if own in filled else NodeError
        for name in filled:
            if name != own:
                yield error(f'version {node.type_version:g} reads its fields from "{own}", not from "{name}"')
        if node.type_version >= 3 and not isinstance(node.parameters.get(own), dict):
            getattr(parameters, own)  # raises for a bare list, where a bad row is only warned of

    async def execute(self, context: NodeContext) -> Outputs:
        node, version = context.node, context.node.type_version
        if is_raw := _is_raw(node):
            resolved = await self.resolve(context, splice_json=True)
        else:
            resolved = await self.resolve(context, keep_undefined=True, keep_nan=version >= 3)
        dated = None
        if not is_raw and _may_have_dates(node):
            dated = await planned(context, lambda index, scripts: _plan_dates(resolved[index], scripts))
        fixed = self._fixed_settings(node)

        def edit(index: int, item: Item) -> list[Item]:
            parameters = resolved[index]
            settings = fixed or _settings(version, parameters)
            fields = {} if settings.include == "none" else _kept_fields(fields_of(item), settings)
            new = dated[index]() if dated else _new_fields(version, parameters, is_raw, settings.lenient)
            for name, value in new:
                if name:
                    set_field(fields, name, value, settings.dotted)
            return [with_json(item, fields) if settings.keeps_files else {"json": fields}]

        return await for_each_item(context, edit, is_shallow=not is_raw)


def _has_rows(listed: Json) -> bool:
    return any(listed.values()) if isinstance(listed, dict) else bool(listed)


@per_node
def _is_raw(node: Node) -> bool:
    return node.type_version >= 3 and Version3.as_written(node.parameters).mode == "raw"


@per_node
def _may_have_dates(node: Node) -> bool:
    try:
        assignments = Version33.as_written(node.parameters).assignments if node.type_version >= 3.3 else ()
        return any(each.type == "dateTime" for each in assignments)
    except DependsOnItem:
        return True


def _settings(version: float, parameters: _AnyVersion) -> _Settings:
    options, listed = parameters.options, []
    if isinstance(parameters, Version1):
        include = "none" if parameters.keep_only_set else "all"
    elif isinstance(parameters, Version33) and not parameters.include_other_fields:
        include = "none"
    elif (include := parameters.include) in ("selected", "except"):
        listed = parameters.include_fields if include == "selected" else parameters.exclude_fields
    keeps_files = options.include_binary if 3 <= version < 3.4 else include != "none" and not options.strip_binary
    return _Settings(include, listed, keeps_files, options.dot_notation, options.ignore_conversion_errors)


def _settings_if_fixed(version: float, as_written: _AnyVersion) -> _Settings | None:
    """They seldom hold an expression, and reading them for each item would slow down every webhook call."""
    try:
        return _settings(version, as_written)
    except NodeError:
        return None


def _kept_fields(old: dict[str, Json], settings: _Settings) -> dict[str, Json]:
    dotted, kept = settings.dotted, {} if settings.include == "selected" else old.copy()
    for name in settings.listed:
        if settings.include == "selected":
            set_field(kept, last_step(name, dotted), get_field(old, name, dotted), dotted)
        else:
            remove_field(kept, name, dotted)
    return kept


def _new_fields(version: float, parameters: _AnyVersion, is_raw: bool, lenient: bool) -> _Fields:
    if isinstance(parameters, Version1):
        return _untyped_values(version, parameters.values)
    if is_raw:
        return read_loose_object(parameters.json_output, "the JSON output").items()
    if isinstance(parameters, Version33):
        return [_typed(each.name, each.value, each.type, lenient) for each in parameters.assignments]
    return [_typed_field(version, each, lenient) for each in parameters.fields]


def _untyped_values(version: float, values: Values) -> _Fields:
    yield from ((each.name, each.value) for each in values.boolean)
    for each in values.number:
        name, value = each.name, each.value
        yield _typed(name, value, "number", lenient=True) if version == 2 and isinstance(value, str) else (name, value)
    yield from ((each.name, each.value) for each in values.string)


def _typed_field(version: float, field: Field, lenient: bool) -> tuple[str, Json]:
    kind = field.type.removesuffix("Value")
    name, value = field.name, getattr(field, f"{kind}_value")
    if kind == "string" and is_absent(value):
        if version == 3:
            value = to_string(value)
        elif version == 3.1 and not lenient:
            raise wrong_type(value, "string", f'the field "{name}"')
    return _typed(name, value, kind, lenient)


def _typed(name: str, value: Json, kind: str, lenient: bool) -> tuple[str, Json]:
    try:
        return name, convert(value, kind, f'the field "{name}"') if kind in TYPES else as_json(value)
    except NodeError:
        if lenient:
            return name, as_json(value)
        raise


def _plan_dates(parameters: _AnyVersion, scripts: Scripts) -> Callable[[], _Fields]:
    """Gives the new fields with each date written in ISO 8601, which takes Luxon."""
    assert isinstance(parameters, Version33)
    assignments, lenient = parameters.assignments, parameters.options.ignore_conversion_errors
    to_iso = script("iso_date", "read_date", "read_loosely", beside=__file__)
    calls = [
        scripts.call(to_iso, as_text(each.value)) if each.type == "dateTime" and not is_absent(each.value) else None
        for each in assignments
    ]

    def field(assignment: Assignment, call: Call | None) -> tuple[str, Json]:
        name, value = assignment.name, assignment.value
        try:
            value = call.result() if call else value
        except NodeError:
            if not lenient:
                raise wrong_type(value, "date", f'the field "{name}"') from None
        return _typed(name, value, assignment.type, lenient)

    return lambda: map(field, assignments, calls)


NODE_TYPES = [EditFields()]
