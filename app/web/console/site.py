"""The console as an application of its own, with the headers that every answer carries."""

from http import HTTPStatus

from litestar import Litestar, Router
from litestar.datastructures import CacheControlHeader, MutableScopeHeaders, State
from litestar.di import Provide
from litestar.exceptions import NotAuthorizedException
from litestar.static_files import create_static_files_router
from litestar.types import Message, Scope

from app.server.instance import Instance
from app.web.api.failures import failure_of
from app.web.api.wire import AnyRequest
from app.web.console.pages import actions, execution, executions, instances, log, login, overview, schedules, workflows
from app.web.console.rendering import STATIC, link
from app.web.console.visit import Page, Visit, admit, html, see_other

_LARGEST_FORM = 64 * 1024
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def console_app(instance: Instance) -> Litestar:
    parts = (overview, executions, execution, workflows, schedules, log, instances, actions)
    behind_login = Router(
        "/",
        route_handlers=[login.log_out, *(route for part in parts for route in part.ROUTES)],
        before_request=admit,
        dependencies={"visit": Provide(_visit, sync_to_thread=False)},
    )
    for_a_year = CacheControlHeader(max_age=365 * 86400, immutable=True)  # their addresses hold their digests
    static = create_static_files_router("/static", [STATIC], cache_control=for_a_year)
    return Litestar(
        [login.ask_for_key, login.log_in, behind_login, static],
        state=State({"instance": instance}),
        exception_handlers={NotAuthorizedException: _to_login, Exception: _failure_page},
        before_send=[_add_headers],
        request_max_body_size=_LARGEST_FORM,
        logging_config=None,
        openapi_config=None,
    )


def _visit(request: AnyRequest) -> Visit:
    visit: Visit = request.state.visit
    return visit


async def _add_headers(message: Message, scope: Scope) -> None:
    if message["type"] == "http.response.start":
        headers = MutableScopeHeaders.from_message(message)
        for name, value in _HEADERS.items():
            headers.setdefault(name, value)


def _to_login(request: AnyRequest, _: Exception) -> Page:
    wanted = request.scope["path"].rstrip("/") + (f"?{request.url.query}" if request.url.query else "")
    return see_other(link("/login", next=wanted if request.method == "GET" else ""))


def _failure_page(request: AnyRequest, error: Exception) -> Page:
    status, message, headers = failure_of(request.method, error)
    visit: Visit | None = request.state.get("visit")
    values = {"title": HTTPStatus(status).phrase, "message": message}
    page = visit.page("failure.html", status, **values) if visit else html("failure_alone.html", status, **values)
    page.headers |= headers or {}
    return page
