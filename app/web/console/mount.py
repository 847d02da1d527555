"""Puts the console at /console. It is loaded on the first request, so that it does not slow the server's start."""

import asyncio
import functools
from collections.abc import Callable
from urllib.parse import urlencode

from litestar import asgi, get
from litestar.response import Redirect
from litestar.types import ASGIApp, ControllerRouterHandler, Receive, Scope, Send

from app.services.credentials.signing_in import CALLBACK_PATH
from app.web.console.links import ROOT, SIGNED_IN, link
from app.web.parameters import AnyRequest


def console_routes(load: Callable[[], ASGIApp]) -> list[ControllerRouterHandler]:
    @functools.cache
    def loading() -> asyncio.Task[ASGIApp]:
        return asyncio.create_task(asyncio.to_thread(load))

    @asgi(ROOT, is_mount=True, copy_scope=False)
    async def console(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["path"].rstrip("/") or "/"
        await (await asyncio.shield(loading()))(scope, receive, send)

    @get("/", include_in_schema=False)
    async def home() -> Redirect:
        return Redirect(ROOT)

    @get(CALLBACK_PATH, include_in_schema=False)
    async def callback(request: AnyRequest) -> Redirect:
        """Only the console's own paths get its cookie."""
        return Redirect(f"{link(SIGNED_IN)}?{urlencode(list(request.query_params.multi_items()))}", status_code=303)

    return [console, home, callback]
