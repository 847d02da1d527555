"""Credentials, without their data, and the sign-in to those that need one."""

from urllib.parse import urlsplit

from litestar import get, post
from litestar.di import NamedDependency
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from app.services.credentials.signing_in import SignIns
from app.services.credentials.store import CredentialStore
from app.web.console.context import LOGIN_COOKIE, Context, Page, html, lead_to
from app.web.console.links import SIGNED_IN, link
from app.web.console.logins import Logins
from app.web.console.notices import Notice
from app.web.parameters import AnyRequest, CredentialId
from scheduler.database import Database

_PAGE = 100


@get("/credentials")
async def index(
    context: Context, database: NamedDependency[Database], credential_store: NamedDependency[CredentialStore]
) -> Page:
    skip = context.number("skip", 0, most=10**9)
    rows = await database.fetch("credentials.by_name", skip, _PAGE + 1)
    credentials = [(row, credential_store.standing(row)) for row in rows[:_PAGE]]
    more = len(rows) > _PAGE and context.here(skip=skip + _PAGE)
    return context.render("credentials.html", credentials=credentials, more=more)


@post("/credentials/{credential_id:str}/sign-in", status_code=200)
async def sign_in(context: Context, sign_ins: NamedDependency[SignIns], credential_id: CredentialId) -> Page:
    """It answers with a link, since the pages' policy lets no form lead to another site."""
    begun = await sign_ins.begin(credential_id, needs_login=True)
    return context.render("sign_in.html", begun=begun, provider=urlsplit(begun.url).hostname)


@get(SIGNED_IN)
async def signed_in(request: AnyRequest, sign_ins: NamedDependency[SignIns], logins: NamedDependency[Logins]) -> Page:
    """One that a command or the API began needs no login, so its URL can be given to an account's owner."""
    query = dict(request.query_params.multi_items())
    begun = await sign_ins.find(query.get("state", ""))
    if not begun["needs_login"]:
        credential = await sign_ins.finish(begun, query)
        message = f'The credential "{credential["name"]}" is ready. You can close this page.'
        return html("message.html", title="Signed in", message=message)
    if not (login := await logins.find(request.cookies.get(LOGIN_COOKIE, ""))):
        raise NotAuthorizedException
    if login.key.actor != begun["actor"]:
        raise PermissionDeniedException("This sign-in was begun with another key.")
    await sign_ins.finish(begun, query)
    return lead_to(link("/credentials"), Notice("You are signed in, and workflows can use the credential."), login)


ROUTES = [index, sign_in]
