"""/openapi.json and /docs. They need no key, and are made on first use, off the event loop."""

from collections.abc import Sequence
from functools import cache

from litestar import Response, Router, get
from litestar.types import ControllerRouterHandler

from app.web.api.reference.notation import Schema
from app.web.api.wire import PREFIX, Answer, answer


def reference_of(handlers: Sequence[ControllerRouterHandler]) -> Router:
    @cache
    def document() -> Schema:
        from app.web.api.reference.document import openapi_document

        return openapi_document(handlers)

    @cache
    def page() -> tuple[str, str]:
        from app.web.api.reference.page import POLICY, render

        return render(document()), POLICY

    @get("/openapi.json", sync_to_thread=True)
    def show_document() -> Answer:
        return answer(document())

    @get("/docs", sync_to_thread=True)
    def show_page() -> Response[str]:
        html, policy = page()
        headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"}
        return Response(html, media_type="text/html", headers=headers)

    return Router(PREFIX, route_handlers=[show_document, show_page])
