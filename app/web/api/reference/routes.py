"""/openapi.json and /docs. They need no key, and are made on first use, off the event loop."""

from collections.abc import Mapping, Sequence
from functools import cache

from litestar import Response, Router, get
from litestar.di import Provide
from litestar.types import ControllerRouterHandler

from app.web.api.auth import PREFIX
from app.web.api.codec import Answer
from engine.model.values import Json


def reference_of(handlers: Sequence[ControllerRouterHandler], services: Mapping[str, Provide]) -> Router:
    @cache
    def document() -> dict[str, Json]:
        from app.web.api.reference.document import openapi_document

        return openapi_document(handlers, services)

    @cache
    def page() -> tuple[str, str]:
        from app.web.api.reference.page import POLICY, render

        return render(document()), POLICY

    @get("/openapi.json", sync_to_thread=True)
    def show_document() -> Answer[Json]:
        return Answer(document())

    @get("/docs", sync_to_thread=True)
    def show_page() -> Response[str]:
        html, policy = page()
        headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"}
        return Response(html, media_type="text/html", headers=headers)

    return Router(PREFIX, route_handlers=[show_document, show_page])
