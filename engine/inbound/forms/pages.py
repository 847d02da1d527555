"""A form's pages. They run no script and load nothing, and their policy holds the browser to that."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from engine.inbound.forms.model import Ending, Form
from engine.inbound.forms.revision import Revision
from engine.inbound.forms.submission import TOKEN, Submission, input_name
from engine.model.responses import Response, respond, respond_empty

_STYLE = resources.files(__package__).joinpath("templates/style.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)
_REDIRECTING_POLICY = f"{_POLICY} http: https:"  # browsers hold the redirect after a submission to `form-action` too
POLICIES = frozenset({_POLICY, _REDIRECTING_POLICY})

# The address of a page may be all that is needed to answer it.
_PRIVATE = {"cache-control": "no-store", "referrer-policy": "no-referrer", "x-content-type-options": "nosniff"}
# Back must bring the very page that was filled in, with its token. A new visit always asks the server.
_KEPT_FOR_BACK = {"cache-control": "private, no-cache"}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("engine.inbound.forms"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"style": Markup(_STYLE), "input_name": input_name, "token_name": TOKEN}


class PostBack(NamedTuple):
    """How a page is sent back."""

    action: str
    token: str
    name: str  # the same for pages that ask the same
    may_redirect: bool


def form_page(
    form: Form, post_back: PostBack, entered: Submission, mistakes: Mapping[int, str], revision: Revision | None = None
) -> Response:
    html = _templates.get_template("form.html").render(
        form=form, title=form["title"], post_back=post_back, entered=entered, mistakes=mistakes, revision=revision
    )
    status = 409 if revision else 422 if mistakes else 200
    page = _page(html, status, _REDIRECTING_POLICY if post_back.may_redirect else _POLICY)
    return {**page, "headers": page["headers"] | _KEPT_FOR_BACK}


def message_page(title: str, text: str, status: int = 200, *, may_change: bool = False) -> Response:
    html = _templates.get_template("message.html").render(title=title, text=text, may_change=may_change)
    return _page(html, status, _POLICY)


def too_late_page(title: str, text: str, answers: Sequence[tuple[str, str]], onward: str | None) -> Response:
    """Gives back the answers that have not been taken, each with its label."""
    html = _templates.get_template("too_late.html").render(title=title, text=text, answers=answers, onward=onward)
    return _page(html, 410, _POLICY)


def ending_page(ending: Ending) -> Response:
    return see_other(ending["redirect"]) if ending["redirect"] else message_page(ending["title"], ending["text"])


def see_other(location: str) -> Response:
    return respond_empty(303, {**_PRIVATE, "location": location})


def _page(html: str, status: int, policy: str) -> Response:
    return respond(html, status, {**_PRIVATE, "content-security-policy": policy})
