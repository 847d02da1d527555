"""What an action has to say to the page that it leads to. A cookie carries it, so only that one look shows it."""

import base64
import hmac
import json
from collections.abc import Mapping
from typing import NamedTuple

from app.web.console.logins import form_token

NOTICE_COOKIE = "onceward_notice"

_LONGEST_TEXT = 1200  # characters of JSON, as is the next; together they fit a cookie
_LONGEST_TYPED = 1200


class Notice(NamedTuple):
    text: str
    is_refusal: bool = False
    typed: Mapping[str, str] = {}  # into the form that was refused

    def sealed(self, token: str) -> str:
        text = self.text
        while len(json.dumps(text)) > _LONGEST_TEXT:
            text = text[: len(text) * 9 // 10] + "…"
        typed = self.typed
        if len(json.dumps(typed)) > _LONGEST_TYPED:
            text, typed = f"{text.rstrip('.')}. Go back to change what you typed.", {}
        content = base64.b64encode(json.dumps([text, self.is_refusal, typed]).encode(), b"-_").decode().rstrip("=")
        return f"{content}.{form_token(token + content)}"


def notice_in(cookie: str, token: str) -> Notice | None:
    """None unless it was sealed for this login."""
    content, _, seal = cookie.partition(".")
    if not (cookie.isascii() and hmac.compare_digest(seal, form_token(token + content))):
        return None
    return Notice(*json.loads(base64.b64decode(content + "==", b"-_")))
