"""Puts the console at /console. It is loaded when it is first asked for, so an instance starts no slower for it."""

import asyncio
import functools

from litestar import asgi, get
from litestar.response import Redirect
from litestar.types import ASGIApp, ControllerRouterHandler, Receive, Scope, Send

from app.server.instance import Instance

ROOT = "/console"


def console_routes(instance: Instance) -> list[ControllerRouterHandler]:
    @functools.cache
    def loading() -> asyncio.Task[ASGIApp]:
        return asyncio.create_task(asyncio.to_thread(_load, instance))

    @asgi(ROOT, is_mount=True, copy_scope=False)
    async def console(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["path"].rstrip("/") or "/"
        await (await asyncio.shield(loading()))(scope, receive, send)

    @get("/", include_in_schema=False)
    async def home() -> Redirect:
        return Redirect(ROOT)

    return [console, home]


def _load(instance: Instance) -> ASGIApp:
    from app.web.console.site import console_app

    return console_app(instance)
