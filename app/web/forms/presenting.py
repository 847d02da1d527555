"""A person is shown a page where a program would be given JSON."""

import json
from collections.abc import Awaitable, Callable

from app.platform.errors import NotFound
from app.services.executions.callers import Waiter
from app.services.executions.journal import execution_stream
from app.services.workflows.catalog import Catalog
from app.web.webhooks.answers import Answer
from app.web.webhooks.call import Call
from app.web.webhooks.resuming import initial_state
from engine.history.derived import FORM_PATH
from engine.inbound.errors import CallRefused
from engine.inbound.forms.pages import message_page
from engine.model.responses import JSON_TYPE
from scheduler.errors import Unavailable
from scheduler.log import Log

_TITLES = {
    401: "Sign in to open this form",
    403: "You cannot open this form",
    404: "There is no form here",
    500: "Something went wrong",
    503: "Try again in a moment",
    504: "Your response has been received",
}


class FormEndpoint:
    def __init__(self, endpoint: Callable[[Call, Waiter], Awaitable[Answer]], log: Log, catalog: Catalog) -> None:
        self._endpoint = endpoint
        self._log = log
        self._catalog = catalog

    async def __call__(self, call: Call, waiter: Waiter) -> Answer:
        if call.method not in ("GET", "HEAD", "POST"):
            raise CallRefused(405, "A form takes only GET and POST.", {"allow": "GET, HEAD, POST"})
        call.method, call.path = "POST" if call.method == "POST" else "GET", FORM_PATH + call.path
        try:
            return await self._unless_paused(await self._endpoint(call, waiter))
        except NotFound:
            raise CallRefused(404, "Check that the link is complete. The form may also have been closed.") from None
        except Unavailable:
            raise CallRefused(503, "It is safe to reload this page.", {"retry-after": "2"}) from None

    async def _unless_paused(self, answer: Answer) -> Answer:
        """A pause may last for days, so nobody is kept waiting for the workflow's own answer."""
        execution_id = None if answer.response else answer.execution_id
        if not (
            execution_id
            and await self._log.database.fetchval("routes.is_held_by_pause", execution_stream(execution_id))
        ):
            return answer
        caller = (await initial_state(self._log, self._catalog, execution_id)).created.caller
        if caller and (onward := caller.get("last")) and onward["status"] == 303:  # such as to the next page
            return answer._replace(response=onward)
        return answer._replace(
            response=message_page(_TITLES[504], "The workflow is paused, and will handle it later.", 202)
        )


async def as_page(answer: Answer, waiter: Waiter) -> Answer:
    response = answer.response or await waiter.next_part()
    assert not isinstance(response, str)  # no form streams
    status, headers = response["status"], response["headers"]
    if status >= 400 and headers.get("content-type") == JSON_TYPE and (message := _message_in(response["body"])):
        page = message_page(_TITLES.get(status, "The form has not been sent"), message, status)
        response = {**page, "headers": headers | page["headers"]}
    return answer._replace(response=response)


def _message_in(body: str) -> str | None:
    """A workflow's own answer may hold anything."""
    try:
        return str(json.loads(body)["message"])
    except (ValueError, LookupError, TypeError):
        return None
