"""/webhook/…: a call is written to the log, and only then answered."""

import secrets

from app.executions.callers import Waiter
from app.executions.cause import Cause
from app.executions.journal import execution_id_of
from app.instance import Instance
from app.webhooks.answers import Answer
from app.webhooks.call import Call, TurnedAway
from app.webhooks.cors import cors_headers, method_meant
from app.webhooks.intake import Intake
from app.webhooks.repeats import identity_of, key_misused
from app.webhooks.routes import Routes, Target
from engine.errors import NodeError
from engine.nodes.base import Route
from engine.responses import is_streaming, respond_empty
from engine.webhooks.context import CallContext
from engine.webhooks.errors import CallRefused
from scheduler.errors import Behind, Duplicate, Outdated

WEBHOOK_PATH = "/webhook/"


class WebhookEndpoint:
    def __init__(self, instance: Instance, intake: Intake, routes: Routes, path: str) -> None:
        self._instance = instance
        self._intake = intake
        self._routes = routes
        self._base_url = instance.settings.public_url + path

    async def __call__(self, call: Call, waiter: Waiter) -> Answer:
        route = Route(method_meant(call.method, call.headers), call.path)
        if call.method == "OPTIONS":
            _allow_origin(call, await self._routes.look_up(route))
            return Answer(respond_empty(204))
        target = self._routes.remembered(route) or await self._routes.look_up(route)
        while True:
            try:
                return await self._serve(call, waiter, route, target)
            except TurnedAway:
                raise
            except (Outdated, Behind):  # the second, if another call has used up the test
                target = await self._routes.look_up(route)
            except (CallRefused, NodeError):
                refusing, target = target, await self._routes.look_up(route)
                if target.published.still_current == refusing.published.still_current:
                    raise

    async def _serve(self, call: Call, waiter: Waiter, route: Route, target: Target) -> Answer:
        """Raises `Outdated` if the target is no longer published."""
        instance, workflow = self._instance, target.published.workflow
        _allow_origin(call, target)
        instance.backlog.check(workflow.id)
        request = await self._intake.admit(call, target.receiver.guards, self._base_url)
        request.is_test = target.test is not None
        execution_id = target.test.execution_id if target.test else await instance.host.ids.next()
        secret = secrets.token_hex(16)
        context = CallContext(instance.runtime, workflow, target.node, execution_id, secret)
        accepted = await target.receiver.accept(request, context)
        if not accepted.outputs:
            await self._confirm(route, target)
            return Answer(accepted.response)

        cause = Cause(target.published, "webhook", target.node, accepted.outputs, accepted.caller, accepted.response)
        cause.secret, cause.headers, streams = secret, request.headers, is_streaming(accepted.caller)
        if target.test:  # it must neither take a key from production nor be given an answer from there
            cause.mode, cause.trial = "manual", target.test.trial
        elif identity := identity_of(target, request, accepted):
            cause.dedup_key, cause.fingerprint = identity
        if accepted.caller:
            waiter.expect(execution_id, from_log=streams)
        try:
            await instance.host.start(execution_id, cause)
        except Duplicate as duplicate:
            await self._confirm(route, target)
            original = await self._original_of(cause, duplicate.original_stream)
            call.answer_headers["idempotent-replayed"] = "true"
            waiter.expect(original, from_log=True)
            return Answer(None, original, streams)
        return Answer(accepted.response, execution_id, streams)

    async def _confirm(self, route: Route, target: Target) -> None:
        """For an answer that follows no append, which would have told that a remembered route is stale."""
        if (await self._routes.look_up(route)).published.still_current != target.published.still_current:
            raise Outdated

    async def _original_of(self, cause: Cause, stream: str) -> str:
        fingerprint = await self._instance.database.fetchval("routes.fingerprint", stream)
        if fingerprint is None:  # retention has just removed it, so the key is free
            raise Outdated
        if fingerprint != cause.fingerprint:
            raise key_misused(execution_id_of(stream))
        return execution_id_of(stream)


def _allow_origin(call: Call, target: Target) -> None:
    call.answer_headers = cors_headers(call.method, call.headers, target.receiver.guards.origins, target.methods)
