"""Lets a request in by its API key, and holds a read-only key to reading."""

from contextvars import ContextVar
from typing import Any

from litestar import Response
from litestar.connection import ASGIConnection
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from app.platform.settings import Settings
from app.services.keys.concealing import concealed
from app.services.keys.store import Key, Keys
from scheduler.log.actors import act_as

_HOW_TO_SEND = "send the API key as X-N8N-API-KEY or as a bearer token"

key_in_use: ContextVar[Key] = ContextVar("key_in_use")


def api_key_guard(keys: Keys, settings: Settings) -> Guard:
    hint = "; ONCEWARD_API_KEY is not set, and `onceward keys create` makes others" if settings.api_key is None else ""

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
        given = secret_in(connection)
        key = await keys.authenticate(given) if given else None
        if key is None:
            problem = "the API key is wrong, or revoked" if given else _HOW_TO_SEND
            raise NotAuthorizedException(problem + hint, headers={"WWW-Authenticate": "Bearer"})
        if key.read_only:
            query = connection.query_params
            if connection.scope.get("method") not in ("GET", "HEAD") and not handler.opt.get("changes_nothing"):
                raise PermissionDeniedException(f'the key "{key.name}" is read-only')
            if "asOf" in query or any(each.lower() not in ("false", "0") for each in query.getall("includeData", [])):
                raise PermissionDeniedException(f'the key "{key.name}" is read-only, and run data needs a full key')
        key_in_use.set(key)
        act_as(key.actor)

    return guard


async def conceal_from_readers(response: Response[Any]) -> Response[Any]:
    if key_in_use.get().read_only:
        response.content = concealed(response.content)
    return response


def secret_in(connection: ASGIConnection[Any, Any, Any, Any]) -> str:
    scheme, _space, token = connection.headers.get("authorization", "").partition(" ")
    header = connection.headers.get("x-n8n-api-key") or (token if scheme.lower() == "bearer" else "")
    return header.encode("latin-1").decode(errors="replace")
