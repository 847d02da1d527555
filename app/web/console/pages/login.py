"""Trades an API key for a session."""

from litestar import get, post

from app.server.instance import Instance
from app.web.api.auth import CHANGES_NOTHING
from app.web.api.wire import AnyRequest
from app.web.console.mount import ROOT
from app.web.console.rendering import link
from app.web.console.sessions import LIFETIME, close_session, form_token, new_token, open_session
from app.web.console.visit import SESSION_COOKIE, Page, ThisVisit, checked_form, html, see_other

_LOGIN_COOKIE = "onceward_login"  # only for the form's token to rest on


@get("/login")
async def ask_for_key(request: AnyRequest) -> Page:
    cookie = request.cookies.get(_LOGIN_COOKIE) or new_token()
    page = _form(cookie, request.query_params.get("next", ""), refused=False)
    if _LOGIN_COOKIE not in request.cookies:
        page.set_cookie(_LOGIN_COOKIE, cookie, path=ROOT, httponly=True, samesite="lax")
    return page


@post("/login")
async def log_in(request: AnyRequest) -> Page:
    instance: Instance = request.app.state.instance
    cookie = request.cookies.get(_LOGIN_COOKIE, "")
    form = dict(await checked_form(request, cookie))
    wanted = form.get("next", "")
    key = await instance.keys.authenticate(form.get("key", ""))
    if key is None:
        return _form(cookie, wanted, refused=True)
    session = await open_session(instance, key)
    page = see_other(ROOT + (wanted if wanted[:1] in "/?" and wanted.isascii() and wanted.isprintable() else ""))
    page.set_cookie(
        SESSION_COOKIE,
        session.token,
        max_age=int(LIFETIME.total_seconds()),
        path=ROOT,  # a webhook would store it in the log
        secure=request.headers.get("origin", "").startswith("https:"),  # right behind any proxy
        httponly=True,
        samesite="lax",  # so that a link in an alert opens
    )
    return page


@post("/logout", opt=CHANGES_NOTHING)
async def log_out(visit: ThisVisit) -> Page:
    await close_session(visit.instance, visit.session)
    page = see_other(link("/login"))
    page.delete_cookie(SESSION_COOKIE, path=ROOT)
    return page


def _form(cookie: str, wanted: str, *, refused: bool) -> Page:
    return html("login.html", 403 if refused else 200, csrf=form_token(cookie), next=wanted, refused=refused)
