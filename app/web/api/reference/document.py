"""The OpenAPI document. Paths and parameters are read from the routes, so those cannot drift."""

import re
from collections.abc import Sequence
from http import HTTPStatus

from litestar import Litestar
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.routes import HTTPRoute
from litestar.types import ControllerRouterHandler

from app.web.api.reference.notation import Schema, named
from app.web.api.reference.operations import OPERATIONS, PARAMETERS, Operation
from app.web.api.reference.shapes import shapes
from app.web.api.wire import PREFIX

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
    403: "The key is read-only.",
    404: "What the request names does not exist.",
    409: "The present state does not allow it.",
    410: "The database has been restored since the cursor was given out.",
    413: "The body is too large.",
    503: "The database or the blob store is unavailable. Try again after Retry-After.",
}


def openapi_document(handlers: Sequence[ControllerRouterHandler]) -> Schema:
    # An application of its own, because the one that serves would pay for describing itself at every start.
    never_used = {name: Provide(lambda: None, sync_to_thread=False) for name in ("instance", "database", "stopping")}
    app = Litestar(handlers, dependencies=never_used, openapi_config=OpenAPIConfig("", ""), logging_config=None)
    generated, components = app.openapi_schema.to_schema()["paths"], shapes()
    paths: dict[str, Schema] = {}
    for route in app.routes:
        if isinstance(route, HTTPRoute) and (path := route.path_format) in generated:
            for method, found in generated[path].items():
                handler, _ = route.route_handler_map[method.upper()]
                paths.setdefault(path, {})[method] = _operation(method, path, handler, found, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Onceward API", "version": "1", "description": _DESCRIPTION},
        "servers": [{"url": "/"}],
        "paths": dict(sorted(paths.items())),
        "components": {
            "securitySchemes": _KEYS,
            "responses": {
                str(status): {"description": meaning, "content": {"application/json": {"schema": named("Error")}}}
                for status, meaning in _REFUSALS.items()
            },
            "schemas": components,
        },
    }


def _operation(method: str, path: str, handler: HTTPRouteHandler, generated: Schema, components: Schema) -> Schema:
    declared, needs_key = OPERATIONS[handler.fn.__qualname__], bool(handler.resolve_guards())
    words = re.findall("[a-z]+", path.removeprefix(PREFIX).replace("{", "by/"))
    operation: Schema = {
        "operationId": method + "".join(map(str.title, words)),
        "summary": declared.summary,
        "tags": [words[0] if needs_key else "monitoring"],
        "security": [{name: []} for name in _KEYS if needs_key],
        "parameters": [_parameter(each) for each in generated.get("parameters", [])],
        "responses": _responses(path, declared, handler.media_type or "application/json", needs_key),
    }
    if body := declared.body:
        shape = components[body["$ref"].rpartition("/")[2]] if "$ref" in body else body
        required = shape.get("required") != []  # no body is read as an empty object
        operation["requestBody"] = {"required": required, "content": {"application/json": {"schema": body}}}
    return operation


def _parameter(generated: Schema) -> Schema:
    """Litestar shows every optional parameter as one that may be null. To a text, `null` is just a word."""
    name, schema = generated["name"], dict(generated["schema"])
    if (kinds := schema.pop("oneOf", None)) is not None:
        schema |= kinds[0] if kinds[0]["type"] in ("string", "array") else {"type": [each["type"] for each in kinds]}
    described = {"description": PARAMETERS[name]} if name in PARAMETERS else {}
    return {"name": name, "in": generated["in"], "required": generated["required"], "schema": schema, **described}


def _responses(path: str, declared: Operation, media_type: str, needs_key: bool) -> Schema:
    content = {media_type: {"schema": declared.answer}}
    answers = {status: {"description": HTTPStatus(status).phrase, "content": content} for status in declared.statuses}
    if needs_key:
        refused = {*declared.statuses, 400, 401, 403, 503, *[404] * ("{" in path), *[413] * bool(declared.body)}
        answers |= {status: {"$ref": f"#/components/responses/{status}"} for status in refused & _REFUSALS.keys()}
    return {str(status): answers[status] for status in sorted(answers)}
