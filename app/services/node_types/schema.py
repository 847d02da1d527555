"""A JSON Schema of workflow files, for completion in editors.

It allows keys that it does not know, as publishing does. `onceward check` finds the misspelt ones.
"""

from collections.abc import Iterator, Sequence

from app.services.node_types.descriptions import NodeTypeDescription, ParameterDescription
from engine.model.parsing import STICKY_NOTE
from engine.model.settings import Settings
from engine.model.values import Json
from engine.model.workflow import MAIN, Node

_EXPRESSION = {"type": "string", "pattern": "^=", "description": "An expression, such as ={{ $json.id }}."}
_BLANK = {"type": ["null", "string"], "maxLength": 0}
_NUMBER_AS_TEXT = {"type": "string", "pattern": r"^\s*-?[0-9.]+\s*$"}
_TARGET = {
    "type": "object",
    "required": ["node"],
    "properties": {
        "node": {"type": "string", "description": "The name of the node that gets the items."},
        "type": {"type": "string", "default": MAIN},
        "index": {"type": "integer", "minimum": 0, "default": 0, "description": "Which of its inputs."},
    },
}
_OUTPUTS = {
    "description": "For each output of the node, in order, the nodes that it leads to.",
    "type": "array",
    "items": {"type": ["array", "null"], "items": _TARGET},
}


def workflow_schema(node_types: Sequence[NodeTypeDescription]) -> Json:
    """In draft 7, which editors know best."""
    node, settings = (model.model_json_schema(ref_template="#/definitions/{model}") for model in (Node, Settings))
    definitions = {**node.pop("$defs"), **settings.pop("$defs"), "expression": _EXPRESSION, "blank": _BLANK}
    definitions["Concurrency"] = {"anyOf": [{"type": "integer", "minimum": 1}, definitions["Concurrency"]]}
    by_type = [{"if": _having("type", [each["type"]]), "then": _node_of_type(each)} for each in node_types]
    known = {"properties": {"type": {"enum": [*(each["type"] for each in node_types), STICKY_NOTE]}}, "allOf": by_type}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Onceward workflow",
        "type": "object",
        "required": ["nodes"],
        "properties": {
            "$schema": {"type": "string", "description": "Where this schema is."},
            "id": {"type": ["string", "integer"], "description": "Importing the same id again updates the workflow."},
            "name": {"type": "string"},
            "nodes": {"type": "array", "items": {**node, "if": _having("disabled", [True]), "else": known}},
            "connections": {
                "description": "By the name of the node that they come from.",
                "type": "object",
                "additionalProperties": {"type": "object", "properties": {MAIN: _OUTPUTS}},
            },
            "settings": settings,
        },
        "definitions": definitions,
    }


def _having(key: str, values: Sequence[Json], *, or_absent: bool = False) -> Json:
    return {"properties": {key: {"enum": values}}, "required": [] if or_absent else [key]}


def _node_of_type(node_type: NodeTypeDescription) -> Json:
    about = {"type": {"description": f"{node_type['title']}. {node_type['description']}"}}
    declared = [{"properties": {"parameters": _object(each["parameters"])}} for each in node_type["declarations"]]
    if len(node_type["versions"]) == 1:  # it runs whatever number it bears
        return {"properties": about, "allOf": declared}
    by_version = [
        {"if": _having("typeVersion", each["versions"], or_absent=1 in each["versions"]), "then": schema}
        for each, schema in zip(node_type["declarations"], declared, strict=True)
    ]
    return {"properties": {**about, "typeVersion": {"enum": node_type["versions"]}}, "allOf": by_version}


def _object(parameters: Sequence[ParameterDescription]) -> Json:
    by_name: dict[str, list[ParameterDescription]] = {}
    for each in parameters:
        by_name.setdefault(each["name"], []).append(each)
    return {"type": "object", "properties": {name: _parameter(_merged(alike)) for name, alike in by_name.items()}}


def _merged(alike: Sequence[ParameterDescription]) -> ParameterDescription:
    """A package declares a name again for each operation that has it, and not always in the same way."""
    first = alike[0]
    return {
        **first,
        "kind": first["kind"] if all(each["kind"] == first["kind"] for each in alike) else "any",
        "default": first["default"] if all(each["default"] == first["default"] for each in alike) else None,
        "choices": list(dict.fromkeys(choice for each in alike for choice in each["choices"])),
        "parameters": [member for each in alike for member in each["parameters"]],
    }


def _parameter(parameter: ParameterDescription) -> Json:
    schema: Json = {"description": parameter["description"]} if parameter["description"] else {}
    if parameter["default"] not in (None, {}):
        schema["default"] = parameter["default"]
    if forms := list(_forms(parameter)):
        schema["anyOf"] = [*forms, {"$ref": "#/definitions/expression"}, {"$ref": "#/definitions/blank"}]
    return schema


def _forms(parameter: ParameterDescription) -> Iterator[Json]:
    """The ways to write a value. There are none to list where any will do."""
    match parameter["kind"]:
        case "text":
            yield {"type": ["string", "number", "boolean"]}
        case "locator":
            yield {"type": ["string", "number", "object"]}
        case "script":
            yield {"type": "string"}
        case "names":
            yield {"type": ["string", "array"], "items": {"type": "string"}}
        case "boolean":
            yield {"type": "boolean"}
        case "number" | "integer":
            bounds = {"minimum": parameter["minimum"], "maximum": parameter["maximum"]}
            yield {"type": "number", **{key: bound for key, bound in bounds.items() if bound is not None}}
            yield _NUMBER_AS_TEXT
        case "choice":
            yield {"enum": parameter["choices"]}
        case "choices":
            yield {"type": "array", "items": {"enum": parameter["choices"]}}
            yield {"enum": parameter["choices"]}
        case "group":  # some take a bare value as a shorthand, so only their members are judged
            yield {"properties": _object(parameter["parameters"])["properties"]}
        case "options":
            yield _object(parameter["parameters"])
        case "rows":
            row = _object(parameter["parameters"])
            rows = {**row, "type": ["array", "object", "string"], "items": row}  # one row may stand without its list
            yield {"type": "object", "properties": {parameter["under"]: rows}} if parameter["under"] else rows
