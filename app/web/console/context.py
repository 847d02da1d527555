"""One request to the console: who makes it, what it asks for, and the page that answers it."""

import hmac
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeAlias
from urllib.parse import parse_qsl, urlencode
from zoneinfo import ZoneInfo

from litestar import Response
from litestar.datastructures import UploadFile
from litestar.di import NamedDependency
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from litestar.params import SkipValidation

from app.platform.errors import BadInput
from app.platform.fields import shown
from app.platform.times import Calendar
from app.services.access import Permission
from app.web.console.links import ROOT, link
from app.web.console.logins import Login, Logins, form_token
from app.web.console.notices import NOTICE_COOKIE, Notice, notice_in
from app.web.console.rendering import render
from app.web.parameters import AnyRequest
from app.web.permissions import admit, is_offered
from engine.model.values import Json, parse_json
from scheduler.clock import DatabaseClock
from scheduler.database import Database

LOGIN_COOKIE = "onceward_session"
Page: TypeAlias = Response[bytes]

_LARGEST_NUMBER = 2**63 - 1


class Upload(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True)
class PageContext:
    request: AnyRequest
    login: Login
    fields: list[tuple[str, str]]  # of the query, or of the form that was posted
    now: datetime
    timezone: str
    upload: Upload | None = None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def sees_data(self) -> bool:
        return self.login.key.may(Permission.READ_DATA)

    def offers(self, request: str) -> bool:
        return is_offered(self.login.key, request)

    @property
    def form_token(self) -> str:
        return form_token(self.login.token)

    @property
    def section(self) -> str:
        return str(self.request.scope["path"].split("/")[1])

    @property
    def notice(self) -> Notice | None:
        return notice_in(self.request.cookies.get(NOTICE_COOKIE, ""), self.login.token)

    def typed(self, name: str) -> str:
        """What a field held when its form was refused."""
        return self.notice.typed.get(name, "") if self.notice else ""

    @property
    def is_filtered(self) -> bool:
        return any(value.strip() for _, value in self.fields)

    def all(self, name: str) -> list[str]:
        return [value.strip() for field, value in self.fields if field == name and value.strip()]

    def text(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def raw(self, name: str) -> str:
        """With any space around it."""
        return next((value for field, value in self.fields if field == name), "")

    def json(self, name: str) -> Json:
        try:
            return parse_json(text) if (text := self.text(name)) else None
        except ValueError as error:
            raise BadInput(f"The input is not valid JSON: {error}") from None

    def storable_text(self, name: str) -> str:
        if "\x00" in (text := self.text(name)):
            raise BadInput(f"{name}: must not hold NUL")
        return text

    def number(self, name: str, default: int, most: int = _LARGEST_NUMBER) -> int:
        text = self.text(name) or str(default)
        if (number := as_number(text)) is None or number > most:
            raise BadInput(f"{name}: must be a whole number from 0 to {most:,}, not {shown(text)}")
        return number

    def time(self, name: str, zone: str = "") -> str | None:
        """Reads a time in any form that the commands accept, and returns it as RFC 3339."""
        return Calendar(self.now, zone or self.timezone).iso(self.text(name) or None, name)

    def here(self, **changes: object) -> str:
        """The address of this page, with some of its query parameters changed."""
        kept = [(name, value) for name, value in self.fields if value and name not in changes]
        query = urlencode([*kept, *((name, value) for name, value in changes.items() if value)])
        return link(self.request.scope["path"]) + (f"?{query}" if query else "")

    def render(self, template: str, status: int = 200, **values: object) -> Page:
        page = html(template, status, context=self, now=self.now, zone=self.zone, **values)
        if NOTICE_COOKIE in self.request.cookies:
            page.delete_cookie(NOTICE_COOKIE, path=ROOT)
        return page

    def refuse(self, template: str, message: str, **values: object) -> Page:
        """Shows a form again that is too large or too secret to go back to through a notice."""
        return self.render(template, 400, refusal=Notice(message, is_refusal=True), **values)

    def lead_to(self, address: str, notice: Notice) -> Page:
        return lead_to(address, notice, self.login)

    def done(self, path: str, text: str) -> Page:
        return self.lead_to(link(path), Notice(text))


Context: TypeAlias = NamedDependency[SkipValidation[PageContext]]


async def require_login(
    database: Database, logins: Logins, clock: DatabaseClock, timezone: str, request: AnyRequest
) -> None:
    """Runs in the handler's own task, before every page and action except the login page."""
    login = await logins.find(request.cookies.get(LOGIN_COOKIE, ""))
    if login is None:
        raise NotAuthorizedException
    posted = request.method == "POST"
    fields = await checked_form(request, login.token) if posted else list(request.query_params.multi_items())
    request.state.context = PageContext(request, login, fields, clock.datetime(), timezone, await _upload_in(request))
    await admit(database, login.key, f"{request.method} {request.scope['path_template'] or '/'}", request.path_params)


async def checked_form(request: AnyRequest, cookie: str) -> list[tuple[str, str]]:
    if _is_multipart(request):
        fields = [(name, value) for name, value in (await request.form()).multi_items() if isinstance(value, str)]
    else:
        fields = parse_qsl((await request.body()).decode(errors="replace"))
    sent = dict(fields).get("csrf", "")
    from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (cookie and from_here and hmac.compare_digest(sent.encode(), form_token(cookie).encode())):
        raise PermissionDeniedException("The form is out of date, or came from another site. Load it again.")
    return fields


async def _upload_in(request: AnyRequest) -> Upload | None:
    file = (await request.form()).get("file") if _is_multipart(request) else None
    return Upload(file.filename, await file.read()) if isinstance(file, UploadFile) and file.filename else None


def _is_multipart(request: AnyRequest) -> bool:
    return request.method == "POST" and request.content_type[0] == "multipart/form-data"


def as_number(text: str) -> int | None:
    number = int(text) if text.isascii() and text.isdigit() and len(text) < 20 else -1
    return number if 0 <= number <= _LARGEST_NUMBER else None


def html(template: str, status: int = 200, **values: object) -> Page:
    return Response(render(template, **values), status_code=status, media_type="text/html")


def see_other(location: str) -> Page:
    return Response(b"", status_code=303, media_type="text/html", headers={"Location": location})


def lead_to(address: str, notice: Notice, login: Login) -> Page:
    page = see_other(address)
    page.set_cookie(NOTICE_COOKIE, notice.sealed(login.token), max_age=60, path=ROOT, httponly=True, samesite="lax")
    return page
