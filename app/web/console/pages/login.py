"""Trades an API key for a login."""

from litestar import get, post
from litestar.di import NamedDependency

from app.services.access import Permission
from app.services.keys.store import Keys
from app.web.console.context import LOGIN_COOKIE, Context, Page, checked_form, html, see_other
from app.web.console.links import ROOT, link
from app.web.console.logins import LIFETIME, Logins, form_token, new_token
from app.web.parameters import AnyRequest

_CSRF_COOKIE = "onceward_login"  # the login form's CSRF token is derived from it


@get("/login")
async def ask_for_key(request: AnyRequest) -> Page:
    cookie = request.cookies.get(_CSRF_COOKIE) or new_token()
    page = _form(cookie, request.query_params.get("next", ""), refused=False)
    if _CSRF_COOKIE not in request.cookies:
        page.set_cookie(_CSRF_COOKIE, cookie, path=ROOT, httponly=True, samesite="lax")
    return page


@post("/login")
async def log_in(request: AnyRequest, keys: NamedDependency[Keys], logins: NamedDependency[Logins]) -> Page:
    cookie = request.cookies.get(_CSRF_COOKIE, "")
    form = dict(await checked_form(request, cookie))
    wanted = form.get("next", "")
    key = await keys.authenticate(form.get("key", ""))
    if key is None:
        return _form(cookie, wanted, refused=True)
    key.require(Permission.READ, "the console")
    login = await logins.create(key)
    page = see_other(ROOT + (wanted if wanted[:1] in "/?" and wanted.isascii() and wanted.isprintable() else ""))
    page.set_cookie(
        LOGIN_COOKIE,
        login.token,
        max_age=int(LIFETIME.total_seconds()),
        path=ROOT,  # a webhook would store it in the log
        secure=request.headers.get("origin", "").startswith("https:"),  # right behind any proxy
        httponly=True,
        samesite="lax",  # so that a link in an alert opens
    )
    return page


@post("/logout")
async def log_out(context: Context, logins: NamedDependency[Logins]) -> Page:
    await logins.end(context.login)
    page = see_other(link("/login"))
    page.delete_cookie(LOGIN_COOKIE, path=ROOT)
    return page


def _form(cookie: str, wanted: str, *, refused: bool) -> Page:
    return html("login.html", 403 if refused else 200, csrf=form_token(cookie), next=wanted, refused=refused)
