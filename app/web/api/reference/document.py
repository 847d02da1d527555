"""The OpenAPI document. Litestar describes the routes, and Pydantic their models."""

import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from inspect import cleandoc
from typing import Any

from litestar import Litestar
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Schema
from litestar.plugins import OpenAPISchemaPlugin
from litestar.routes import HTTPRoute
from litestar.types import ControllerRouterHandler
from litestar.typing import FieldDefinition
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import is_typeddict

from app.platform.fields import Input
from app.web.api.auth import PREFIX
from app.web.api.codec import DescribedBy
from app.web.api.errors import Error
from engine.model.values import Json

_DESCRIPTION = (
    "Workflows, executions and credentials have the shapes of n8n's public API. "
    "Send a key as X-N8N-API-KEY or as a bearer token."
)
_KEYS = {
    "header": {"type": "apiKey", "in": "header", "name": "X-N8N-API-KEY"},
    "bearer": {"type": "http", "scheme": "bearer"},
}
_REFUSALS = {
    400: "A parameter or the body is wrong. The message names it.",
    401: "The key is missing, wrong or revoked.",
    403: "The key's role or its workflows do not allow it.",
    404: "What the request names does not exist.",
    409: "The present state does not allow it.",
    410: "The database has been restored since the cursor was given out.",
    413: "The body is too large.",
    429: "Too many callers are waiting. Try again after Retry-After.",
    503: "The database or the blob store is unavailable. Try again after Retry-After.",
}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        return super().normalize_name(name.replace("[", "Of").replace("]", ""))

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value


class _Models(OpenAPISchemaPlugin):
    """Leaves models to Pydantic. Litestar's own schemas for them lack descriptions, and what a validator accepts."""

    def __init__(self) -> None:
        self.schemas: dict[str, Json] = {}

    def reference(self, shape: Any) -> dict[str, str]:
        references, found = TypeAdapter.json_schemas(
            [(shape, "validation", TypeAdapter(shape))],
            ref_template="#/components/schemas/{model}",
            schema_generator=_Generator,
        )
        for name, schema in found["$defs"].items():
            if self.schemas.setdefault(name, schema) != schema:
                raise TypeError(f"two models of the API are called {name}")
        return references[shape, "validation"]

    def is_plugin_supported_field(self, field_definition: FieldDefinition) -> bool:
        return field_definition.name == "data" or is_typeddict(field_definition.origin or field_definition.annotation)

    def to_openapi_schema(self, field_definition: FieldDefinition, schema_creator: Any) -> Schema:
        stated = (each.shape for each in field_definition.metadata if isinstance(each, DescribedBy))
        return _Reference(self.reference(next(stated, field_definition.annotation)))


class _Reference(Schema):
    """Litestar expects to find its own kind of reference in its own registry."""

    def __init__(self, reference: dict[str, str]) -> None:
        self._reference = reference

    def to_schema(self) -> dict[str, str]:
        return self._reference


def openapi_document(handlers: Sequence[ControllerRouterHandler], services: Mapping[str, Provide]) -> dict[str, Json]:
    # An application of its own, because the one that serves would pay for describing itself at every start.
    models, config = _Models(), OpenAPIConfig("Onceward API", "1", description=_DESCRIPTION)
    app = Litestar(handlers, dependencies=services, plugins=[models], openapi_config=config, logging_config=None)
    document = app.openapi_schema.to_schema()
    for route in app.routes:
        for method, operation in document["paths"].get(route.path_format, {}).items():
            if isinstance(route, HTTPRoute) and method.upper() in route.route_handler_map:
                handler, _ = route.route_handler_map[method.upper()]
                _complete(operation, method, route.path_format, handler, models)
    error = {"application/json": {"schema": models.reference(Error)}}
    document["components"] = {
        "securitySchemes": _KEYS,
        "responses": {str(status): {"description": meaning, "content": error} for status, meaning in _REFUSALS.items()},
        "schemas": dict(sorted(models.schemas.items())),
    }
    return document | {"paths": dict(sorted(document["paths"].items()))}


def _complete(operation: Json, method: str, path: str, handler: HTTPRouteHandler, models: _Models) -> None:
    """Adds what follows from this API's conventions, which the package's docstring lists."""
    needs_key, query = bool(handler.resolve_guards()), handler.parsed_fn_signature.parameters.get("params")
    words = re.findall("[a-z]+", path.removeprefix(PREFIX).replace("{", "by/"))
    summary, _, description = cleandoc(handler.fn.__doc__ or "").partition("\n\n")
    operation |= {
        "operationId": method + "".join(map(str.title, words)),
        "summary": summary,
        **({"description": description} if description else {}),
        "tags": [words[0] if needs_key else "monitoring"],
        "security": [{name: []} for name in _KEYS if needs_key],
        "parameters": [*operation.get("parameters", []), *(_parameters(query.annotation) if query else [])],
    }
    if body := operation.get("requestBody"):
        name = body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        body["required"] = "required" in models.schemas[name] or "items" in models.schemas[name]
    statuses = {handler.status_code, *handler.opt.get("also_answers", ())}
    if needs_key:
        statuses |= {400, 401, 403, 503, *[404] * ("{" in path), *[413] * bool(body)}
    content = operation["responses"][str(handler.status_code)].get("content")
    operation["responses"] = {
        str(status): {"$ref": f"#/components/responses/{status}"}
        if needs_key and status in _REFUSALS
        else {"description": HTTPStatus(status).phrase, **({"content": content} if content else {})}
        for status in sorted(statuses)
    }


def _parameters(query: type[Input]) -> list[Json]:
    """A query string has no null, and gives a list by repeating a name."""
    whole, parameters = query.model_json_schema(schema_generator=_Generator), []
    for name, field in whole["properties"].items():
        schema = [each for each in field.get("anyOf", [field]) if each["type"] != "null"][-1]
        default = {} if field.get("default") is None else {"default": field["default"]}
        required = name in whole.get("required", ())
        parameters.append(
            {"name": name, "in": "query", "required": required, "description": field["description"]}
            | {"schema": schema | default}
        )
    return parameters
