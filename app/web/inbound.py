"""Serves webhooks and forms directly. They skip Litestar's router, which would add 5% to the CPU time of a call."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias, cast
from urllib.parse import unquote_to_bytes

from litestar.types import ASGIApp, HTTPScope, Receive, Scope, Send

from app.services.executions.callers import Callers, Waiter
from app.web.failures import failure_of
from app.web.forms.presenting import FormEndpoint, as_page
from app.web.webhooks.answers import Answer, refusal, send_answer
from app.web.webhooks.bodies import BodyLimits
from app.web.webhooks.call import Call, busy
from engine.inbound.errors import CallRefused
from engine.model.errors import NodeError
from engine.model.text import decode_header
from engine.packages.catalog import MissingPackage
from scheduler.errors import Unavailable

# Returns as soon as the call is in the log, so the request's body is freed while the caller waits for an answer.
Endpoint: TypeAlias = Callable[[Call, Waiter], Awaitable[Answer]]


def with_webhooks(
    other_paths: ASGIApp, endpoints: Mapping[str, Endpoint], callers: Callers, max_callers: int, limits: BodyLimits
) -> ASGIApp:
    """`endpoints` are keyed by the first segment of the path, such as `/webhook/`."""
    forms = {prefix for prefix, endpoint in endpoints.items() if isinstance(endpoint, FormEndpoint)}

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        prefix = path[: path.find("/", 1) + 1]
        if prefix not in endpoints:
            await other_paths(scope, receive, send)
            return
        if "\ufffd" in path:  # the server takes every escape for UTF-8
            path = decode_header(unquote_to_bytes(scope["raw_path"]))
        call = Call(cast(HTTPScope, scope), receive, path.removeprefix(prefix).strip("/"), limits)
        with Waiter(callers, call.until_gone) as waiter:
            try:
                if callers.count > max_callers:
                    raise busy(503, f"This instance is serving {max_callers:,} calls already.")
                answer = await endpoints[prefix](call, waiter)
            except CallRefused as error:
                answer = refusal(error.status, str(error), error.headers)
            except MissingPackage as error:  # another instance may have it
                answer = refusal(503, f"On this instance {error}.", {"retry-after": "5"})
            except NodeError as error:
                answer = refusal(500, str(error))
            except Unavailable:
                answer = refusal(503, "The database or the blob store is unavailable.", {"retry-after": "2"})
            except Exception as error:
                answer = refusal(*failure_of(call.method, error))
            finally:
                call.release_body()
            if prefix in forms:
                answer = await as_page(answer, waiter)
            await send_answer(send, answer, waiter, call.answer_headers)

    return serve
