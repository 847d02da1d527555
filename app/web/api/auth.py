"""Lets a request in by its API key, and holds it to what that key may do."""

from typing import Any

from litestar import Response
from litestar.connection import ASGIConnection
from litestar.exceptions import NotAuthorizedException
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from app.platform.settings import Settings
from app.services.access import Permission, key_in_use
from app.services.keys.concealing import concealed
from app.services.keys.store import Keys
from app.web.permissions import admit
from scheduler.database import Database

PREFIX = "/api/v1"

_HOW_TO_SEND = "send the API key as X-N8N-API-KEY or as a bearer token"


def api_key_guard(database: Database, keys: Keys, settings: Settings) -> Guard:
    hint = "; ONCEWARD_API_KEY is not set, and `onceward keys create` makes others" if settings.api_key is None else ""

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
        given = secret_in(connection)
        key = await keys.authenticate(given) if given else None
        if key is None:
            problem = "the API key is wrong, or revoked" if given else _HOW_TO_SEND
            raise NotAuthorizedException(problem + hint, headers={"WWW-Authenticate": "Bearer"})
        method = connection.scope.get("method", "GET")
        if method == "OPTIONS":
            return
        route = f"{method} {connection.scope['path_template'].removeprefix(PREFIX)}"
        await admit(database, key, route, connection.path_params)
        query = connection.query_params
        if "asOf" in query or any(each.lower() not in ("false", "0") for each in query.getall("includeData", [])):
            key.require(Permission.READ_DATA, "run data")

    return guard


async def conceal_from_readers(response: Response[Any]) -> Response[Any]:
    if not key_in_use.get().may(Permission.READ_DATA):
        response.content = concealed(response.content)
    return response


def secret_in(connection: ASGIConnection[Any, Any, Any, Any]) -> str:
    scheme, _space, token = connection.headers.get("authorization", "").partition(" ")
    header = connection.headers.get("x-n8n-api-key") or (token if scheme.lower() == "bearer" else "")
    return header.encode("latin-1").decode(errors="replace")
