"""The paths of webhooks and forms. They need nothing of the router, which would take a twentieth of a call's CPU."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias, cast
from urllib.parse import unquote_to_bytes

from litestar.types import ASGIApp, HTTPScope, Receive, Scope, Send

from app.server.instance import Instance
from app.services.drafts.arming import FORM_TEST_PATH, TEST_PATH
from app.services.executions.callers import Waiter
from app.web.api.failures import failure_of
from app.web.forms.presenting import FormEndpoint, as_page
from app.web.forms.waiting import WaitingForms
from app.web.webhooks.answers import Answer, refusal, send_answer
from app.web.webhooks.call import BodyLimits, Call, busy
from app.web.webhooks.draft_routes import ArmedRoutes
from app.web.webhooks.endpoint import WEBHOOK_PATH, WebhookEndpoint
from app.web.webhooks.intake import Intake
from app.web.webhooks.resuming import ResumeEndpoint
from app.web.webhooks.routes import Routes
from engine.history.derived import FORM_PATH, FORM_WAITING_PATH, RESUME_PATH
from engine.inbound.errors import CallRefused
from engine.model.errors import NodeError
from engine.model.text import decode_header
from scheduler.errors import Unavailable

# Returns as soon as the call is in the log, so that one who waits holds nothing of the request.
Endpoint: TypeAlias = Callable[[Call, Waiter], Awaitable[Answer]]


def with_webhooks(instance: Instance, other_paths: ASGIApp) -> ASGIApp:
    settings, callers = instance.settings, instance.callers
    intake, limits = Intake(instance.runtime, settings.trusted_proxies), BodyLimits(settings.max_body_bytes)
    published = WebhookEndpoint(instance, intake, Routes(instance.database, instance.catalog), WEBHOOK_PATH)
    drafts = WebhookEndpoint(instance, intake, ArmedRoutes(instance.database, instance.catalog), TEST_PATH)
    forms: dict[str, Endpoint] = {
        FORM_PATH: FormEndpoint(published),
        FORM_TEST_PATH: FormEndpoint(drafts),
        FORM_WAITING_PATH: FormEndpoint(WaitingForms(instance, intake)),
    }
    endpoints: dict[str, Endpoint] = {
        WEBHOOK_PATH: published,
        TEST_PATH: drafts,
        RESUME_PATH: ResumeEndpoint(instance, intake),
        **forms,
    }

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
                if callers.count > settings.max_callers:
                    raise busy(503, f"This instance is serving {settings.max_callers:,} calls already.")
                answer = await endpoints[prefix](call, waiter)
            except CallRefused as error:
                answer = refusal(error.status, str(error), error.headers)
            except NodeError as error:
                answer = refusal(500, str(error))
            except Unavailable:
                answer = refusal(503, "The database or the blob store is unavailable.", {"retry-after": "2"})
            except Exception as error:
                answer = refusal(*failure_of(call.method, error))
            finally:
                call.let_go_of_body()
            if prefix in forms:
                answer = await as_page(answer, waiter)
            await send_answer(send, answer, waiter, call.answer_headers)

    return serve
