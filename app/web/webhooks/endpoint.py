"""/webhook/…: a call is written to the log, and only then answered."""

import secrets
from typing import cast

from app.services.executions.callers import Waiter
from app.services.executions.cause import Cause
from app.services.executions.executor import Executor
from app.services.executions.journal import decode_all, execution_id_of, execution_stream
from app.services.workflows.catalog import Catalog
from app.web.webhooks.answers import Answer, refusal
from app.web.webhooks.backlog import Backlog
from app.web.webhooks.call import Call, RefusedByInstance
from app.web.webhooks.cors import cors_headers, method_meant
from app.web.webhooks.intake import Intake
from app.web.webhooks.repeats import identity_of, key_misused, key_of_another
from app.web.webhooks.retries import answer_to_repeat
from app.web.webhooks.routes import Routes, Target
from app.web.webhooks.shares import count_against_path, count_against_workflow
from engine.context.runtime import Runtime
from engine.history.events import ExecutionCreated, NodeFailed
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.receiver import Accepted
from engine.inbound.senders import is_same_sender
from engine.inbound.triggers import Route
from engine.model.errors import NodeError
from engine.model.responses import is_streaming, respond_empty
from engine.model.values import Item, Outputs
from scheduler.errors import Behind, Duplicate, Outdated
from scheduler.log import Log
from scheduler.writes import Event

WEBHOOK_PATH = "/webhook/"

_SMALL_BODY_BYTES = 16 * 1024


class WebhookEndpoint:
    def __init__(
        self,
        base_url: str,
        routes: Routes,
        intake: Intake,
        backlog: Backlog,
        executor: Executor,
        runtime: Runtime,
        log: Log,
        catalog: Catalog,
    ) -> None:
        self._base_url = base_url
        self._routes = routes
        self._intake = intake
        self._backlog = backlog
        self._executor = executor
        self._runtime = runtime
        self._log = log
        self._catalog = catalog

    async def __call__(self, call: Call, waiter: Waiter) -> Answer:
        route = Route(method_meant(call.method, call.headers), call.path)
        if call.method == "OPTIONS" or not (target := self._routes.remembered(route)):
            count_against_path(waiter, call.path)
            target = await self._routes.look_up(route)
        if call.method == "OPTIONS":
            _allow_origin(call, target)
            return Answer(respond_empty(204))
        while True:
            try:
                return await self._serve(call, waiter, route, target)
            except RefusedByInstance:
                raise
            except (Outdated, Behind):  # the second, if another call has used up the test
                target = await self._routes.look_up(route)
            except (CallRefused, NodeError):
                refusing, target = target, await self._routes.look_up(route)
                if target.published.still_current == refusing.published.still_current:
                    raise

    async def _serve(self, call: Call, waiter: Waiter, route: Route, target: Target) -> Answer:
        """Raises `Outdated` if the target is no longer published."""
        workflow = target.published.workflow
        _allow_origin(call, target)
        self._backlog.check(workflow.id)
        count_against_workflow(waiter, workflow.id)
        request = await self._intake.admit(call, workflow.id, target.receiver.guards, self._base_url)
        request.is_test = target.test is not None
        execution_id = target.test.execution_id if target.test else await self._executor.ids.next()
        secret = secrets.token_hex(16)
        context = CallContext(self._runtime, workflow, target.node, execution_id, secret)
        accepted = await target.receiver.accept(request, context)
        # A test must neither take a key from production nor be given an answer from there.
        identity = None if target.test else identity_of(target, call, request, accepted)
        if not accepted.outputs:
            await self._confirm(route, target)
            # What this version turns down, an earlier one may have taken.
            if identity and accepted.key and (stream := await self._stream_with(identity.dedup_key)):
                return _replayed(
                    call, waiter, await answer_to_repeat(self._log, self._catalog, execution_id_of(stream), accepted)
                )
            return Answer(accepted.response)

        cause = Cause(target.published, "webhook", target.node, accepted.outputs, accepted.caller, accepted.response)
        cause.secret, cause.headers, streams = secret, request.headers, is_streaming(accepted.caller)
        cause.may_be_large = len(request.body) > _SMALL_BODY_BYTES
        if target.test:
            cause.mode, cause.trial = "manual", target.test.trial
        elif identity:
            cause.dedup_key, cause.fingerprint = identity
        answer = Answer(accepted.response, execution_id, streams)
        if accepted.fault:
            _fail_at_once(cause, accepted.fault, self._runtime.clock.now())
            answer = Answer(refusal(500, accepted.fault).response, execution_id)
        elif accepted.caller:
            if streams:
                waiter.expect_stream(execution_id, secret)
            else:
                waiter.expect(execution_id)
            # A repeat must run nothing, and a body that may exhaust the process must be on record before it does.
            cause.head_start = not (identity or cause.may_be_large or target.test)
        try:
            await self._executor.start(execution_id, cause)
        except Duplicate as duplicate:
            await self._confirm(route, target)
            original = execution_id_of(duplicate.original_stream)
            return _replayed(call, waiter, await self._answer_again(original, cause, accepted))
        return answer

    async def _confirm(self, route: Route, target: Target) -> None:
        """For an answer that follows no append, which would have told that a remembered route is stale."""
        if (await self._routes.look_up(route)).published.still_current != target.published.still_current:
            raise Outdated

    async def _stream_with(self, dedup_key: str) -> str | None:
        return cast(str | None, await self._log.database.fetchval("overview.stream_of_key", dedup_key))

    async def _answer_again(self, original: str, cause: Cause, accepted: Accepted) -> Answer:
        fingerprint = await self._log.database.fetchval("routes.fingerprint", execution_stream(original))
        if fingerprint is None:  # retention has just removed it, so the key is free
            raise Outdated
        answer = await answer_to_repeat(self._log, self._catalog, original, accepted)
        is_same_call, item = fingerprint == cause.fingerprint, _item_in(accepted.outputs)
        earlier = await self._first_item(answer.execution_id or original) or item
        if not is_same_sender(earlier, item):
            if is_same_call and accepted.key and accepted.response:  # an event delivered again under a renewed token
                return Answer(accepted.response)
            raise key_of_another()
        if not (is_same_call or (accepted.key and earlier["json"].get("params") == item["json"].get("params"))):
            raise key_misused(original)
        return answer

    async def _first_item(self, execution_id: str) -> Item | None:
        """None if it has been erased, and its answer with it."""
        rows = await self._log.database.fetch("executions.first_event", execution_stream(execution_id))
        events = decode_all(await self._log.blobs.load([Event.of(row) for row in rows]))
        return next((_item_in(each.outputs) for each in events if isinstance(each, ExecutionCreated)), None)


def _replayed(call: Call, waiter: Waiter, answer: Answer) -> Answer:
    call.answer_headers["idempotent-replayed"] = "true"
    if answer.execution_id:
        waiter.expect(answer.execution_id, from_log=True)
    return answer


def _item_in(outputs: Outputs) -> Item:
    return next(item for items in outputs for item in items)


def _fail_at_once(cause: Cause, fault: str, now: float) -> None:
    """The call is kept as a failed execution, whose retry gives the answer that it was due."""
    if cause.response:
        cause.caller, cause.response = {"mode": "lastNode", "last": cause.response}, None
    cause.seed = [NodeFailed(cause.node, now, 0, {"message": fault})]


def _allow_origin(call: Call, target: Target) -> None:
    call.answer_headers = cors_headers(call.method, call.headers, target.receiver.guards.origins, target.methods)
