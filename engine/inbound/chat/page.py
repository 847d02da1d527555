"""The chat page. It loads nothing, and its policy lets only its own script run."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from engine.model.responses import Response, respond


def _file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_STYLE, _SCRIPT = _file("chat.css"), _file("chat.js")
POLICY = (
    f"default-src 'none'; style-src {_source(_STYLE)}; script-src {_source(_SCRIPT)}; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'"
)
_HEADERS = {
    "content-security-policy": POLICY,
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True).from_string(
    _file("chat.html"), {"style": Markup(_STYLE), "script": Markup(_SCRIPT)}
)


class Chat(NamedTuple):
    title: str
    subtitle: str
    placeholder: str
    greetings: Sequence[str]
    file_types: Sequence[str] | None  # None if it takes no files, and empty if it takes any
    streams: bool
    resumes: bool  # the browser keeps its session, and asks for the earlier messages


def chat_page(chat: Chat) -> Response:
    return respond(_template.render(chat=chat), 200, _HEADERS)
