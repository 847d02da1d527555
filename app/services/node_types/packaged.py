"""Packages' descriptions of their node types, in the shape of ours."""

import dataclasses
import functools
import html
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from app.services.node_types.descriptions import (
    DeclarationDescription,
    NodeKind,
    NodeTypeDescription,
    ParameterDescription,
    grouped_by_versions,
    in_order,
)
from engine.model.values import Json
from engine.model.workflow import MAIN, Node
from engine.nodes.packaged.refused import refusal_of
from engine.packages.catalog import Installation, PackagedType, Version, installed

_KINDS = {
    **dict.fromkeys(("string", "color", "dateTime"), "text"),
    **dict.fromkeys(("resourceLocator", "workflowSelector"), "locator"),
    **dict.fromkeys(("collection", "fixedCollection"), "options"),
    "boolean": "boolean",
    "number": "number",
    "options": "choice",
    "multiOptions": "choices",
}
_ONLY_IN_AN_EDITOR = ("notice", "callout", "button", "curlImport", "credentials", "hidden")
_COMPARISONS: Mapping[str, Callable[[float, Json], bool]] = {
    "eq": operator.eq,
    "not": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
    "between": lambda version, ends: ends["from"] <= version <= ends["to"],
}
_TAG = re.compile(r"</?(?:a|b|br|code|em|i|li|p|strong|ul)\b[^>]*>")


def with_packaged(own: Sequence[NodeTypeDescription]) -> list[NodeTypeDescription]:
    """Ours win where both have a type. The others come without their declarations, which would be megabytes."""
    taken = {each["type"] for each in own}
    return in_order([*own, *(each for each in _summaries(installed()) if each["type"] not in taken)])


def in_full(node_type: NodeTypeDescription) -> NodeTypeDescription:
    return in_every_mode(node_type) if node_type["package"] else node_type


def in_every_mode(node_type: NodeTypeDescription) -> NodeTypeDescription:
    """With what a package declares under the same name, since that serves the modes which ours refuses."""
    if not (packaged := installed().node_types.get(node_type["type"])) or _is_refused(packaged):
        return node_type
    declared = {
        number: _declaration(each.description, number) for each in _versions(packaged) for number in each.numbers
    }
    for own in node_type["declarations"]:
        for number in own["versions"]:
            more = declared[number]["parameters"] if number in declared else []
            declared[number] = {**own, "versions": [], "parameters": [*own["parameters"], *more]}
    return {**node_type, "versions": sorted(declared), "declarations": grouped_by_versions(declared)}


def _is_refused(node_type: PackagedType) -> bool:
    return bool(refusal_of(Node.model_validate({"name": node_type.name, "type": node_type.name})))


@functools.lru_cache(maxsize=1)
def _summaries(installation: Installation) -> list[NodeTypeDescription]:
    return [
        {
            "type": each.name,
            "title": each.title,
            "description": _plain(each.summary),
            "package": each.package,
            "versions": sorted(number for version in _versions(each) for number in version.numbers),
            "declarations": [],
        }
        for each in installation.node_types.values()
        if not _is_refused(each)
    ]


def _versions(node_type: PackagedType) -> Sequence[Version]:
    """From a copy, or the process would keep every type's description for good."""
    return dataclasses.replace(node_type).versions


def _declaration(description: Mapping[str, Json], version: float) -> DeclarationDescription:
    return {
        "versions": [],
        "description": _plain(description.get("description", "")),
        "kind": _kind(description),
        "inputs": _ends(description, "input"),
        "outputs": _ends(description, "output"),
        "credentials": list(dict.fromkeys(each["name"] for each in description.get("credentials", ()))),
        "parameters": list(_parameters(description.get("properties", ()), version)),
    }


def _kind(description: Mapping[str, Json]) -> NodeKind:
    if "trigger" in description.get("group", ()):
        return "trigger"
    if isinstance(outputs := description.get("outputs", []), str):
        return "regular"  # an expression, so that it may have a main output
    kinds = {each if isinstance(each, str) else each["type"] for each in outputs}
    return "sub-node" if kinds and MAIN not in kinds else "regular"


def _ends(description: Mapping[str, Json], end: str) -> list[str]:
    """An expression makes them depend on the parameters."""
    if isinstance(declared := description.get(f"{end}s", []), str):
        return [end]
    kinds = (each if isinstance(each, str) else each.get("displayName") or each["type"] for each in declared)
    names = description.get(f"{end}Names")
    return names if isinstance(names, list) else [end if kind == "main" else kind for kind in kinds]


def _parameters(properties: Sequence[Json], version: float) -> Iterator[ParameterDescription]:
    for each in properties:
        show, hide = (each.get("displayOptions", {}).get(kind, {}) for kind in ("show", "hide"))
        in_version = _is_among(version, show.get("@version", [version]))
        if in_version and not _is_among(version, hide.get("@version", [])) and each["type"] not in _ONLY_IN_AN_EDITOR:
            yield _parameter(each, version, show)


def _parameter(declared: Json, version: float, show: Mapping[str, Json]) -> ParameterDescription:
    kind, details, options = declared["type"], declared.get("typeOptions", {}), declared.get("options") or []
    is_loaded = "loadOptionsMethod" in details or "loadOptions" in details  # from the service, by n8n's editor
    choices = [each["value"] for each in options if "value" in each] if not is_loaded else []
    ours = _KINDS.get(kind, "any")
    if details.get("multipleValues") and kind != "fixedCollection":
        ours = "rows" if kind in ("collection", "group") else "any"
    elif kind == "group" or (ours in ("choice", "choices") and not choices):
        ours = "options" if kind == "group" else "any"
    if kind == "fixedCollection":  # each of its options is a group of values, or a list of such groups
        options = [{**each, "type": "group", "typeOptions": details, "options": each.get("values")} for each in options]
    plain = {
        name.removeprefix("/"): values
        for name, values in show.items()
        if values and not name.startswith("@") and not any(isinstance(value, dict) for value in values)
    }
    return {
        "name": declared["name"],
        "kind": ours,
        "description": _plain(declared.get("description") or declared.get("displayName", "")),
        "default": declared.get("default"),
        "required": bool(declared.get("required")),
        "takesExpression": not declared.get("noDataExpression"),
        "when": [plain] if plain else [],
        "choices": choices,
        "minimum": None,
        "maximum": None,
        "under": None,
        "parameters": list(_parameters(options, version)) if ours in ("options", "rows") else [],
    }


def _is_among(version: float, listed: Sequence[Json]) -> bool:
    return any(
        all(_COMPARISONS.get(name, operator.eq)(version, bound) for name, bound in each["_cnd"].items())
        if isinstance(each, dict)
        else each == version
        for each in listed
    )


def _plain(text: str) -> str:
    """They are HTML, and often end without a full stop."""
    words = " ".join(html.unescape(_TAG.sub(lambda tag: " " * tag[0].startswith(("<br", "<li")), text)).split())
    return words if words.endswith((".", "?", "!")) or not words else f"{words}."
