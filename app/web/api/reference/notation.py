"""A short way to write JSON Schema."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

REFERENCE = "#/components/schemas/{model}"

ANYTHING: Schema = {}
TEXT: Schema = {"type": "string"}
FLAG: Schema = {"type": "boolean"}
WHOLE: Schema = {"type": "integer"}
OBJECT: Schema = {"type": "object"}
TIME: Schema = {"type": "string", "format": "date-time"}
UUID: Schema = {"type": "string", "format": "uuid"}


def named(shape: str) -> Schema:
    return {"$ref": REFERENCE.format(model=shape)}


def choice(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(values)}


def between(low: int, high: int) -> Schema:
    return {"type": "integer", "minimum": low, "maximum": high}


def list_of(item: Schema, **limits: int) -> Schema:
    return {"type": "array", "items": item, **limits}


def map_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def either(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def or_null(schema: Schema) -> Schema:
    return schema and either(*schema.get("anyOf", [schema]), {"type": "null"})


def record(fields: Mapping[str, Schema], **keywords: object) -> Schema:
    """A name that ends in `?` may be absent."""
    return {
        "type": "object",
        "properties": {name.removesuffix("?"): schema for name, schema in fields.items()},
        "required": [name for name in fields if not name.endswith("?")],
        **keywords,
    }


def form(fields: Mapping[str, Schema], **keywords: object) -> Schema:
    """A request's object, which refuses unknown fields. A null in it is the same as a field that is left out."""
    nullable = {name: or_null(schema) if name.endswith("?") else schema for name, schema in fields.items()}
    return record(nullable, additionalProperties={"type": "null"}, **keywords)


def page_of(shape: str) -> Schema:
    return record({"data": list_of(named(shape)), "nextCursor": or_null(TEXT)})
