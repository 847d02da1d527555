"""The console as an application of its own, with the headers that every answer carries."""

import re
from http import HTTPStatus
from zoneinfo import ZoneInfo

from litestar import Litestar, Router
from litestar.datastructures import CacheControlHeader, MutableScopeHeaders
from litestar.di import Provide
from litestar.exceptions import NotAuthorizedException
from litestar.handlers import HTTPRouteHandler
from litestar.static_files import create_static_files_router
from litestar.types import Dependencies, Message, Scope

from app.web.console.context import Page, PageContext, html, require_login, see_other
from app.web.console.links import ROOT, link
from app.web.console.logins import Logins
from app.web.console.notices import Notice
from app.web.console.pages import (
    actions,
    credential_editing,
    credentials,
    execution,
    executions,
    icons,
    importing,
    instances,
    log,
    login,
    overview,
    schedule_editing,
    schedules,
    workflow,
    workflows,
)
from app.web.console.rendering import STATIC
from app.web.console.views.wording import with_local_times
from app.web.failures import failure_of
from app.web.parameters import AnyRequest
from engine.run.check import is_timezone
from scheduler.clock import DatabaseClock
from scheduler.database import Database

_LARGEST_FORM = 64 * 1024
_REFUSED = (400, 404, 409)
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


def behind_login() -> list[HTTPRouteHandler]:
    parts = (
        *(overview, executions, execution, workflows, workflow, importing, schedules, schedule_editing),
        *(credentials, credential_editing, log, instances, actions, icons),
    )
    return [login.log_out, *(route for part in parts for route in part.ROUTES)]


def console_app(
    dependencies: Dependencies, database: Database, logins: Logins, clock: DatabaseClock, timezone: str
) -> Litestar:
    async def check_login(request: AnyRequest) -> None:  # a closure, because Litestar would deep-copy a partial
        await require_login(database, logins, clock, timezone, request)

    guarded = Router(
        "/",
        route_handlers=behind_login(),
        before_request=check_login,
        dependencies={"context": Provide(_context, sync_to_thread=False)},
    )
    for_a_year = CacheControlHeader(max_age=365 * 86400, immutable=True)  # their addresses hold their digests
    static = create_static_files_router("/static", [STATIC], cache_control=for_a_year)
    return Litestar(
        [login.ask_for_key, login.log_in, credentials.signed_in, guarded, static],
        dependencies=dependencies,
        exception_handlers={NotAuthorizedException: _to_login, Exception: _failure_page},
        before_send=[_add_headers],
        request_max_body_size=_LARGEST_FORM,
        logging_config=None,
        openapi_config=None,
    )


def _context(request: AnyRequest) -> PageContext:
    context: PageContext = request.state.context
    return context


async def _add_headers(message: Message, scope: Scope) -> None:
    if message["type"] == "http.response.start":
        headers = MutableScopeHeaders.from_message(message)
        for name, value in _HEADERS.items():
            headers.setdefault(name, value)


def _to_login(request: AnyRequest, _: Exception) -> Page:
    wanted = request.scope["path"].rstrip("/") + (f"?{request.url.query}" if request.url.query else "")
    return see_other(link("/login", next=wanted if request.method == "GET" else ""))


def _came_from(request: AnyRequest) -> str | None:
    page = re.fullmatch(rf"https?://[^/]+({ROOT}(?:[/?][!-~]*)?)", request.headers.get("referer", ""))
    return page[1] if page else None


def _failure_page(request: AnyRequest, error: Exception) -> Page:
    """An action that is refused leads back to its form."""
    status, message, headers = failure_of(request.method, error)
    context: PageContext | None = request.state.get("context")
    if context and request.method == "POST" and status in _REFUSED and (form_page := _came_from(request)):
        zone = ZoneInfo(name if is_timezone(name := context.text("zone")) else context.timezone)
        typed = {name: value for name, value in context.fields if name != "csrf" and context.section != "credentials"}
        return context.lead_to(form_page, Notice(with_local_times(message, context.now, zone), True, typed))
    values = {"title": HTTPStatus(status).phrase, "message": message}
    page = context.render("failure.html", status, **values) if context else html("message.html", status, **values)
    page.headers |= headers or {}
    return page
