"""/webhook-waiting/…: a call becomes a signal in its execution's log, even if the Wait has not been reached yet.

Holding the request until then would deadlock a service that calls back before it answers.
"""

import hmac
import re
import secrets
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from app.platform.errors import NotFound
from app.services.executions.callers import Waiter
from app.services.executions.dedup import key_in
from app.services.executions.executor import PATIENCE_SECONDS
from app.services.executions.journal import decode_all, entry_of, execution_id_of, execution_stream, replay
from app.services.workflows.catalog import Catalog
from app.web.webhooks.answers import Answer
from app.web.webhooks.call import Call, busy
from app.web.webhooks.cors import cors_headers, method_meant
from app.web.webhooks.intake import REDACTED, Intake
from app.web.webhooks.repeats import key_misused, key_of_another, resume_id, resume_prefix
from app.web.webhooks.retries import answer_to_repeat
from app.web.webhooks.shares import count_against_path, count_against_resumes
from engine.context.resuming import call_waiting_for
from engine.context.runtime import Runtime
from engine.history.derived import resume_signature
from engine.history.events import ResumeCalled
from engine.history.state import Execution
from engine.inbound.context import CallContext
from engine.inbound.errors import CallRefused
from engine.inbound.guards import Guards
from engine.inbound.receiver import Accepted
from engine.inbound.senders import is_same_sender
from engine.inbound.triggers import Resumable, ResumePoint
from engine.model.responses import Caller, is_streaming, respond_empty
from engine.model.values import Json
from engine.nodes.registry import nodes_of_kind
from scheduler.errors import Behind, Duplicate, Stale
from scheduler.log import Log
from scheduler.tasks import task_of
from scheduler.writes import Event, Write

_PATH = re.compile(r"([0-9]{1,18})(/.*)?", re.DOTALL)
# Workflows add `/suffix` and `?name=value` to the end of the URL, as if it had no query yet.
_SIGNATURE = re.compile(rb"(?:^|&)signature=([0-9a-f]{64})(/[^?&]*)?\??")
_UNKNOWN = "No execution has this resume URL."


class ResumeEndpoint:
    def __init__(self, base_url: str, intake: Intake, runtime: Runtime, log: Log, catalog: Catalog) -> None:
        self._base_url = base_url
        self._intake = intake
        self._runtime = runtime
        self._log = log
        self._catalog = catalog

    async def __call__(self, call: Call, waiter: Waiter) -> Answer:
        addressed, signed = _PATH.fullmatch(call.path), _SIGNATURE.search(call.query)
        if not (addressed and signed):
            raise NotFound(_UNKNOWN)
        execution_id, suffix = addressed[1], (addressed[2] or unquote(signed[2] or "")).strip("/")
        count_against_path(waiter, call.path)
        begun = await initial_state(self._log, self._catalog, execution_id)
        if not hmac.compare_digest(signed[1].decode(), resume_signature(begun)):
            raise NotFound(_UNKNOWN)
        count_against_resumes(waiter, begun.workflow.id)
        # The query goes into the log, whose readers must not get to pass the next Wait.
        call.query = call.query[: signed.start(1)] + REDACTED.encode() + b"&" + call.query[signed.end() :]
        call.answer_headers["x-execution-id"] = execution_id
        while True:
            with suppress(Behind, Duplicate, Stale):
                return await self._resume(call, waiter, execution_id, suffix)

    async def _resume(self, call: Call, waiter: Waiter, execution_id: str, suffix: str) -> Answer:
        stream = execution_stream(execution_id)
        history = await self._log.read(stream)
        calls = [event for event in history if event.type == ResumeCalled.TYPE]
        prefix = (key := key_in(call.headers)) and resume_prefix(key, call.method, suffix)
        original = next((each for each in calls if prefix and each.facts["call"].startswith(prefix)), None)
        if original:  # a repeat meets the guards that its original met
            history = history[: original.seq - 1]
        execution = await replay(self._catalog, history)
        point = _resume_point(execution, history, method_meant(call.method, call.headers), suffix)
        workflow, receiver = execution.workflow, point.receiver
        call.answer_headers |= cors_headers(call.method, call.headers, receiver.guards.origins, [point.method])
        if call.method == "OPTIONS":
            return Answer(respond_empty(204))
        request = await self._intake.admit(call, workflow.id, receiver.guards, self._base_url)
        context = CallContext(self._runtime, workflow, point.node, execution_id, execution.created.secret, execution)
        accepted = await receiver.accept(request, context)
        if not accepted.outputs:
            return Answer(accepted.response)

        call_id = resume_id(prefix, request, accepted) if prefix else secrets.token_hex(8)
        answer = Answer(accepted.response, execution_id, is_streaming(accepted.caller))
        if original:
            _check_is_repeat(original, call_id, accepted)
            if accepted.caller:
                answer = await answer_to_repeat(self._log, self._catalog, execution_id, accepted, call_id)
            call.answer_headers["idempotent-replayed"] = "true"
            waiter.expect(answer.execution_id or execution_id, call_id, from_log=True)
            return answer
        if answer.streams:
            waiter.expect_stream(execution_id, execution.created.secret, call_id)
        else:
            waiter.expect(execution_id, call_id)
        caller: Caller | None = {**accepted.caller, "call": call_id} if accepted.caller else None
        called = ResumeCalled(call_id, call.method, suffix, accepted.outputs[0][0], caller)
        # Of two calls that saw the same log, one is written and the other looks again.
        write = Write.signal(stream, entry_of(called), f"resume:{execution_id}:{len(calls)}")
        write.after_seq = history[-1].seq if execution.attempt.awaited else None  # the wait's limit may be passing
        await self._log.append(write, holder=execution.workflow.id, retry_seconds=PATIENCE_SECONDS)
        return answer


async def initial_state(log: Log, catalog: Catalog, execution_id: str) -> Execution:
    """From the first event alone, so that a guess at a signature costs little."""
    rows = await log.database.fetch("executions.first_event", execution_stream(execution_id))
    if not rows:
        raise NotFound(_UNKNOWN)
    return await replay(catalog, await log.blobs.load([Event.of(row) for row in rows]))


def has_ended(execution: Execution, history: list[Event]) -> bool:
    return execution.canceled or (task := task_of(history)) is None or task.state == "dead"


def _check_is_repeat(original: Event, call_id: str, accepted: Accepted) -> None:
    (called,) = decode_all([original])
    assert isinstance(called, ResumeCalled)
    if not is_same_sender(called.item, accepted.outputs[0][0]):
        raise key_of_another()
    if called.call != call_id:
        raise key_misused(execution_id_of(original.stream))


def _resume_point(execution: Execution, history: list[Event], method: str, suffix: str) -> ResumePoint:
    """That of the Wait at which the execution stands, or else of one that it may still reach."""
    if has_ended(execution, history):
        raise CallRefused(409, f"Execution {execution.id} has ended.")
    awaited = execution.attempt.awaited
    nodes = {awaited.node} if awaited else execution.agenda.nodes_ahead()
    waits = nodes_of_kind(execution.workflow, Resumable)
    points = [each for node, wait in waits if node.name in nodes and (each := wait.resume_point(node))]
    if not points or execution.attempt.resumed_with is not None or call_waiting_for(execution, method, suffix):
        raise CallRefused(409, f"Execution {execution.id} has been resumed already, or will not wait for a call.")
    fitting = [
        each for each in points if method in (each.method, "OPTIONS") and (awaited or each).suffix in (suffix, None)
    ]
    if not fitting:
        raise CallRefused(404, f'Execution {execution.id} does not wait for "{method} /{suffix}".')
    # Whichever of them comes first takes a stored call, so one's guards must not let it in to another.
    if any(_access_rules(each) != _access_rules(fitting[0]) for each in fitting):
        raise busy(503, f"Execution {execution.id} has yet to reach one of several Waits whose guards differ.")
    return fitting[0]


def _access_rules(point: ResumePoint) -> tuple[Guards, Json]:
    return replace(point.receiver.guards, origins=()), point.condition
