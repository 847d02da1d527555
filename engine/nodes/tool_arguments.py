"""The JSON Schema of a tool's arguments: from the `$fromAI` calls in its parameters, or from an example."""

import re
from collections.abc import Iterator
from contextlib import suppress

from engine.hosting.values import texts_in
from engine.model.conversion import convert, parse_literal, type_of
from engine.model.errors import NodeError
from engine.model.parameters import Anything, Choice, Flag, Parameters
from engine.model.values import Json

_CALL = re.compile(r"\$fromAI\s*\(", re.IGNORECASE)
_TOKEN = re.compile(r"""(["'`])(?:\\.|(?!\1).)*\1|.""", re.DOTALL)
_KEY = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ESCAPES = {"n": "\n", "t": "\t"}
_TYPES: dict[str, Json] = {
    **{name: {"type": name} for name in ("string", "number", "boolean")},
    "json": {"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]},
}


class WithSchema(Parameters):
    specify_input_schema = Flag("Has the model give an object. Otherwise it gives one text.", fixed=True)
    schema_type = Choice(
        "Whether the object is described by an example, or by a JSON Schema.",
        *("fromJson", "manual"),
        when=specify_input_schema.is_(True),
        fixed=True,
    )
    json_schema_example = Anything("The example.", {"some_input": "text"}, when=schema_type.is_("fromJson"), fixed=True)
    input_schema = Anything(
        "The JSON Schema.",
        {"type": "object", "properties": {"some_input": {"type": "string"}}},
        when=schema_type.is_("manual"),
        fixed=True,
    )

    def schema(self, *, all_required: bool) -> Json:
        if not self.specify_input_schema:
            return None
        if self.schema_type == "manual":
            return convert(self.input_schema, "object", '"inputSchema"')
        return _like(convert(self.json_schema_example, "object", '"jsonSchemaExample"'), all_required)


def _like(example: Json, all_required: bool) -> Json:
    if isinstance(example, dict):
        properties = {name: _like(value, all_required) for name, value in example.items()}
        return {"type": "object", "properties": properties, **({"required": list(example)} if all_required else {})}
    if isinstance(example, list):
        return {"type": "array", "items": _like(example[0], all_required) if example else {}}
    return {} if example is None else {"type": type_of(example)}


def without_references(schema: dict[str, Json]) -> dict[str, Json]:
    """Many models cannot follow one. What refers to itself may be any object from there on."""

    def inlined(part: Json, above: tuple[str, ...]) -> Json:
        if isinstance(part, list):
            return [inlined(each, above) for each in part]
        if not isinstance(part, dict):
            return part
        rest = {name: inlined(each, above) for name, each in part.items() if name not in ("$ref", "$defs")}
        if not isinstance(reference := part.get("$ref"), str):
            return rest
        defined = schema.get("$defs", {}).get(reference.rpartition("/")[2], {})
        return ({"type": "object"} if reference in above else inlined(defined, (*above, reference))) | rest

    return dict(inlined(schema, ()))


def schema_from_ai(parameters: Json) -> dict[str, Json]:
    properties: dict[str, Json] = {}
    for text in texts_in(parameters):
        for call in _CALL.finditer(text):
            key, described = _argument(*list(_literals(text, call.end()))[:4])
            if properties.get(key, _TYPES["string"]) == _TYPES["string"]:  # a bare mention says nothing
                properties[key] = described
            elif described not in (properties[key], _TYPES["string"]):
                raise NodeError(f'$fromAI() describes "{key}" in two different ways')
    required = [key for key, described in properties.items() if "default" not in described]
    return {"type": "object", "properties": properties, "required": required}


def _argument(key: Json = "", description: Json = "", kind: Json = "", default: Json = None) -> tuple[str, Json]:
    if not (isinstance(key, str) and _KEY.fullmatch(key)):
        raise NodeError("$fromAI() takes a key of 1 to 64 letters, digits, _ and -")
    if (described := _TYPES.get(str(kind or "string").lower())) is None:
        raise NodeError(f'$fromAI() takes one of the types {", ".join(_TYPES)}, and not "{kind}"')
    extras = {"description": description or None, "default": default}
    return key, described | {name: value for name, value in extras.items() if value is not None}


def _literals(text: str, start: int) -> Iterator[Json]:
    """The arguments of the call whose bracket opens before `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0 or (token[0] == "," and not depth):
            yield _literal(text[start : token.start()].strip())
            start = token.end()
        if depth < 0:
            return


def _literal(source: str) -> Json:
    """None for anything that would have to be evaluated."""
    if (quoted := _TOKEN.fullmatch(source)) and quoted[1]:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), source[1:-1], flags=re.DOTALL)
    with suppress(ValueError):
        return parse_literal(source)
    return None
