"""The declarations of the node types as plain data. The command, the API, the schema and the reference show these."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias

from typing_extensions import TypedDict

from app.platform.errors import NotFound
from app.platform.fields import doc
from engine.context.node_type import NodeType, Trigger
from engine.context.tools import Tool
from engine.model.parameters import Choice, Choices, Integer, Number, Parameter, Parameters, Rows, When
from engine.model.parameters.groups import Nested
from engine.model.spelling import suggestion
from engine.model.values import Json, dump_json

NodeKind: TypeAlias = Literal["regular", "trigger", "sub-node"]


class ParameterDescription(TypedDict):
    name: Annotated[str, doc("Its key in the node's `parameters`, or in the group or row that holds it.")]
    kind: Annotated[
        str,
        doc("text, script, locator, names, boolean, number, integer, choice, choices, group, options, rows or any."),
    ]
    description: Annotated[str, doc("What it does.")]
    default: Annotated[Any, doc("The value that it has when it is left out.")]
    required: Annotated[bool, doc("Whether it must not be empty while it is in use.")]
    takesExpression: Annotated[bool, doc("Whether an expression may stand in place of the value.")]
    when: Annotated[
        list[dict[str, list[Any]]],
        doc("If there are entries, it is in use only if each parameter of one of them has a listed value."),
    ]
    choices: Annotated[list[str | float | bool], doc("The values that a choice can have.")]
    minimum: Annotated[int | None, doc("The least that a number can be.")]
    maximum: Annotated[int | None, doc("The most that a number can be.")]
    under: Annotated[
        str | None, doc("If it is set, rows are written as an object that holds their list under this key.")
    ]
    parameters: Annotated[list["ParameterDescription"], doc("The members of a group, or of each row.")]


class DeclarationDescription(TypedDict):
    versions: Annotated[list[float], doc("The values of `typeVersion` that share this declaration.")]
    description: Annotated[str, doc("What these versions do.")]
    kind: Annotated[
        NodeKind,
        doc("Executions begin at a trigger. A sub-node, such as a tool, serves the node that it is connected to."),
    ]
    inputs: Annotated[list[str], doc("The names of the inputs, in order.")]
    outputs: Annotated[list[str], doc("The names of the outputs, in order, without the one that `onError` can add.")]
    credentials: Annotated[list[str], doc("The types of credential that it can use.")]
    parameters: Annotated[list[ParameterDescription], doc("What the node's `parameters` can hold.")]


class NodeTypeDescription(TypedDict):
    type: Annotated[str, doc("The value of a node's `type`.")]
    title: Annotated[str, doc("Its name in the manual.")]
    description: Annotated[str, doc("What its newest version does.")]
    package: Annotated[str | None, doc("The installed package that it comes from, if it is not Onceward's own.")]
    versions: Annotated[list[float], doc("The values that `typeVersion` can have, from the oldest.")]
    declarations: Annotated[
        list[DeclarationDescription],
        doc("One for each set of versions that are written alike, from the newest. A list leaves out a package's."),
    ]


def describe_all(node_types: Mapping[str, Sequence[NodeType[Parameters]]]) -> list[NodeTypeDescription]:
    return in_order(_describe(listed) for listed in node_types.values() if not any(each.INTERNAL for each in listed))


def in_order(described: Iterable[NodeTypeDescription]) -> list[NodeTypeDescription]:
    return sorted(described, key=lambda each: (each["title"].lower(), each["type"]))


def find(described: Sequence[NodeTypeDescription], typed: str) -> NodeTypeDescription:
    """By its type, with or without the package, or by its title."""
    own_last = sorted(described, key=lambda each: not each["package"])
    names = {name: each for each in own_last for name in (each["title"], each["type"].rpartition(".")[2])}
    names |= {each["type"]: each for each in described}
    if found := {name.lower(): each for name, each in names.items()}.get(typed.strip().lower()):
        return found
    raise NotFound(f'there is no node type "{typed}" here{suggestion(typed, names)}')


def grouped_by_versions(by_version: Mapping[float, DeclarationDescription]) -> list[DeclarationDescription]:
    alike: dict[str, DeclarationDescription] = {}
    for version in sorted(by_version, reverse=True):
        alike.setdefault(dump_json(by_version[version]), by_version[version])["versions"].insert(0, version)
    return list(alike.values())


def _describe(implementations: Sequence[NodeType[Parameters]]) -> NodeTypeDescription:
    by_version = {version: each for each in implementations for version in each.VERSIONS}
    newest = by_version[max(by_version)]
    return {
        "type": newest.TYPE,
        "title": newest.TITLE,
        "description": _about(newest),
        "package": None,
        "versions": sorted(by_version),
        "declarations": grouped_by_versions(
            {number: _declaration(each, number) for number, each in by_version.items()}
        ),
    }


def _about(node_type: NodeType[Parameters]) -> str:
    return " ".join((node_type.__doc__ or "").split())


def _declaration(node_type: NodeType[Parameters], version: float) -> DeclarationDescription:
    return {
        "versions": [],
        "description": _about(node_type),
        "kind": _kind(node_type),
        "inputs": list(node_type.INPUTS),
        "outputs": list(node_type.OUTPUTS),
        "credentials": list(node_type.CREDENTIALS),
        "parameters": _parameters(node_type.VERSIONS[version]),
    }


def _kind(node_type: NodeType[Parameters]) -> NodeKind:
    if isinstance(node_type, Trigger):
        return "trigger"
    return "sub-node" if isinstance(node_type, Tool) and not node_type.OUTPUTS else "regular"


def _parameters(declared: type[Parameters]) -> list[ParameterDescription]:
    possible = ((each, _possible(each.when, declared)) for each in declared.DECLARED.values())
    return [_parameter(each, when) for each, when in possible if when]


def _parameter(parameter: Parameter[Any], when: list[dict[str, list[Json]]]) -> ParameterDescription:
    choice = parameter.each if isinstance(parameter, Choices) else parameter
    return {
        "name": parameter.name,
        "kind": parameter.KIND,
        "description": parameter.about,
        "default": parameter.default,
        "required": bool(parameter.required),
        "takesExpression": not parameter.fixed,
        "when": [] if {} in when else when,
        "choices": list(choice.choices) if isinstance(choice, Choice) else [],
        "minimum": parameter.least if isinstance(parameter, Number | Integer) else None,
        "maximum": parameter.most if isinstance(parameter, Number | Integer) else None,
        "under": parameter.under if isinstance(parameter, Rows) else None,
        "parameters": _parameters(parameter.members) if isinstance(parameter, Nested) else [],
    }


def _possible(when: When, declared: type[Parameters]) -> list[dict[str, list[Json]]]:
    """A version may have inherited conditions on parameters or choices that it does not have."""
    alternatives: list[dict[str, list[Json]]] = []
    for conditions in when.alternatives:
        wanted: dict[str, list[Json]] = {}
        for named, values in conditions:
            deciding = declared.DECLARED.get(named.name)
            offered = wanted.get(named.name, deciding.choices if isinstance(deciding, Choice) else values)
            wanted[named.name] = [value for value in values if deciding and value in offered]
        if all(wanted.values()):
            _add_alternative(alternatives, wanted)
    return alternatives


def _add_alternative(alternatives: list[dict[str, list[Json]]], new: dict[str, list[Json]]) -> None:
    """Two that differ only in the values of one parameter become one."""
    for known in alternatives:
        if known.keys() == new.keys() and sum(known[name] != new[name] for name in new) <= 1:
            known |= {name: list(dict.fromkeys(known[name] + new[name])) for name in new}
            return
    alternatives.append(new)
