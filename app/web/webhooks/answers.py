"""Sends a caller its answer, whole or as a stream."""

import base64
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import NamedTuple

from litestar.types import Send

from app.services.executions.callers import Waiter
from app.web.whole_response import Headers, send_head, send_whole
from engine.inbound.chat.page import POLICY
from engine.inbound.forms.pages import POLICIES
from engine.model.responses import STREAM_HEADERS, Response, respond
from engine.model.values import dump_json
from engine.threads import compute_on

# Whatever a workflow answers runs in an origin of its own, away from the API's.
_SANDBOX = (
    "content-security-policy",
    "sandbox allow-downloads allow-forms allow-modals allow-orientation-lock allow-pointer-lock allow-popups "
    "allow-popups-to-escape-sandbox allow-presentation allow-scripts allow-top-navigation-by-user-activation "
    "allow-top-navigation-to-custom-protocols",
)
_OWN_PAGES = {*POLICIES, POLICY}  # under these no script runs, other than that of our chat
_BODILESS = (204, 304)


class Answer(NamedTuple):
    """With no response yet, the call's waiter has been told which one to expect."""

    response: Response | None
    execution_id: str | None = None
    streams: bool = False
    present: Callable[[Response], Response] | None = None  # makes the answer of the response that is waited for
    events: AsyncGenerator[str, None] | None = None  # the body, for as long as there are any


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Answer:
    return Answer(respond({"code": status, "message": message}, status, headers))


async def send_answer(send: Send, answer: Answer, waiter: Waiter, headers: Mapping[str, str]) -> None:
    """The response's own headers win over `headers`."""
    part = "" if answer.streams else answer.response or await waiter.next_part()
    if answer.present and not isinstance(part, str):
        part = await compute_on(part["body"], answer.present, part)
    if isinstance(part, str):
        await send_head(send, 200, _completed({**headers, **STREAM_HEADERS}, answer))
        while isinstance(part, str):
            await send({"type": "http.response.body", "body": _encoded(part), "more_body": True})
            part = await waiter.next_part()
        # The status has gone out already, so a failure becomes the stream's last line.
        failure = dump_json({"type": "error", "content": part["body"]}) + "\n"
        body = _body_of(part) if part["status"] < 400 else _encoded(failure)
    elif answer.events:
        body = b""
        await send_head(send, part["status"], _completed({**headers, **part["headers"]}, answer))
        async with aclosing(answer.events) as events:
            async for event in events:
                await send({"type": "http.response.body", "body": _encoded(event), "more_body": True})
    elif part["status"] in _BODILESS:
        body = b""
        await send_head(send, part["status"], _completed({**headers, **part["headers"]}, answer))
    else:
        body = _body_of(part)
        framed = {**headers, **part["headers"], "content-length": str(len(body))}
        await send_whole(send, part["status"], _completed(framed, answer), body)
        return
    await send({"type": "http.response.body", "body": body, "more_body": False})


def _completed(headers: dict[str, str], answer: Answer) -> Headers:
    if answer.execution_id:
        headers["x-execution-id"] = answer.execution_id
    is_own_page = headers.get("content-security-policy") in _OWN_PAGES
    return [*headers.items()] if is_own_page else [*headers.items(), _SANDBOX]


def _body_of(response: Response) -> bytes:
    return base64.b64decode(response["body"]) if response.get("base64") else _encoded(response["body"])


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
