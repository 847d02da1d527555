"""/form-waiting/…: the form at which an execution waits. Opening it writes nothing."""

import hmac
import re
import secrets
from contextlib import suppress
from typing import NamedTuple

from app.platform.errors import NotFound
from app.services.executions.callers import Waiter
from app.services.executions.executor import PATIENCE_SECONDS
from app.services.executions.journal import decode_all, entry_of, execution_stream, replay
from app.services.workflows.catalog import Catalog
from app.web.webhooks.answers import Answer
from app.web.webhooks.call import Call
from app.web.webhooks.intake import Intake
from app.web.webhooks.resuming import has_ended, initial_state
from app.web.webhooks.shares import count_against_path, count_against_resumes
from engine.context.resuming import call_waiting_for
from engine.context.runtime import Runtime
from engine.history.derived import FORM_PATH, answer_signature, mark_of, pages_signature, resume_signature
from engine.history.events import ResumeAwaited, ResumeCalled
from engine.history.state import Execution
from engine.inbound.context import CallContext
from engine.inbound.forms.dialogue import FORM_NODE, Dialogue, next_page_url, submission_in
from engine.inbound.forms.model import FORM_METHOD, THANKS
from engine.inbound.forms.pages import ending_page, message_page, too_late_page
from engine.inbound.forms.showing import Showing, short_digest
from engine.inbound.forms.submission import Submission, legible_answers
from engine.inbound.guards import Guards
from engine.inbound.receiver import WebhookRequest
from engine.model.responses import Caller, Response
from engine.nodes.flow.wait import form_guards
from engine.nodes.triggers.forms.trigger import FormTrigger, trigger_guards
from scheduler.errors import Behind, Duplicate, Stale
from scheduler.log import Log
from scheduler.writes import Event, Write

_PATH = re.compile(re.escape(FORM_PATH) + r"([0-9]{1,18})(?:/([0-9a-f]{16}))?")
_SIGNATURE = re.compile(rb"(?:^|&)signature=([0-9a-f]{64})[?&]?")
_ANSWERED = "This has been answered already", "It takes only one answer."
_EXPIRED = "This has expired", "Nobody answered before its time ran out."
_CANCELED = "This has been canceled", "The workflow that asked has been stopped, so no answer is needed."
_STOPS = ("execution.cancel_requested", "execution.timed_out", "execution.finished")
_PAGE_CLOSED = "This page is closed", "It has been answered already or its time has run out, so it cannot be changed."


class _Link(NamedTuple):
    """What a signature opens: the forms of Waits and Form nodes, unless it says otherwise."""

    signature: str
    pages_only: bool = False
    mark: str | None = None  # of the one wait whose message has the link

    def opens(self, awaited: ResumeAwaited, execution: Execution) -> bool:
        if self.mark or "decisions" in awaited.form:
            return self.mark == _mark_of(awaited)
        return not self.pages_only or execution.workflow.nodes[awaited.node].type == FORM_NODE


class WaitingForms:
    def __init__(self, intake: Intake, runtime: Runtime, log: Log, catalog: Catalog) -> None:
        self._intake = intake
        self._runtime = runtime
        self._log = log
        self._catalog = catalog

    async def __call__(self, call: Call, waiter: Waiter) -> Answer:
        addressed, signed = _PATH.fullmatch(call.path), _SIGNATURE.search(call.query)
        if not (addressed and signed):
            raise NotFound
        count_against_path(waiter, call.path)
        begun = await initial_state(self._log, self._catalog, addressed[1])
        stream, link = execution_stream(addressed[1]), _link(begun, addressed[2], signed[1].decode())
        count_against_resumes(waiter, begun.workflow.id)
        call.query = call.query[: signed.start()] + b"&" + call.query[signed.end() :]
        while True:
            with suppress(Behind, Duplicate, Stale):
                return await self._serve(call, waiter, await self._log.read(stream), link)

    async def _serve(self, call: Call, waiter: Waiter, history: list[Event], link: _Link) -> Answer:
        execution = await replay(self._catalog, history)
        shown = _forms_shown(execution, history, link)
        guards = _guards(execution, shown[-1] if shown and not link.mark else None)
        request = await self._intake.admit(call, execution.workflow.id, guards, "")
        request.is_test = execution.created.trial is not None
        submission = await submission_in(request, guards)
        is_over = has_ended(execution, history)
        call_id = _call_id(request, submission)
        repeated = _called_by(call_id, history)
        is_repeat = repeated is not None
        awaited = _form_meant(shown, submission, repeated)
        if awaited is None or not (
            is_repeat or (not is_over and _is_open(execution, awaited, self._runtime.clock.now()))
        ):
            closed = _why_closed(awaited or next(reversed(shown), None), history, self._runtime.clock.now())
            if submission and shown:
                return Answer(self._too_late(execution, awaited, submission, closed))
            return Answer(_status_page(execution, shown, is_over, link.pages_only, closed))

        mark = _mark_of(awaited)
        showing = Showing.new(prefix=mark)  # it lists no fields, since those of a wait never change
        dialogue = Dialogue(
            awaited.form, self._context(execution, awaited), showing, mark, {"signature": link.signature}
        )
        accepted = await dialogue.take(request, submission)
        if accepted.outputs:
            waiter.expect(execution.id, call_id, from_log=is_repeat)
        if accepted.outputs and not is_repeat:
            caller: Caller | None = {**accepted.caller, "call": call_id} if accepted.caller else None
            called = ResumeCalled(call_id, FORM_METHOD, awaited.suffix, accepted.outputs[0][0], caller)
            write = Write.signal(history[0].stream, entry_of(called))
            write.after_seq = history[-1].seq  # so it loses to another person, and to the wait's limit
            await self._log.append(write, holder=execution.workflow.id, retry_seconds=PATIENCE_SECONDS)
        return Answer(accepted.response, execution.id)

    def _context(self, execution: Execution, awaited: ResumeAwaited) -> CallContext:
        runtime, secret = self._runtime, execution.created.secret
        return CallContext(runtime, execution.workflow, awaited.node, execution.id, secret, execution)

    def _too_late(
        self, execution: Execution, awaited: ResumeAwaited | None, submission: Submission, closed: tuple[str, str]
    ) -> Response:
        answers = legible_answers(submission, awaited.form) if awaited and submission.token else []
        if awaited and execution.workflow.nodes[awaited.node].type == FORM_NODE:
            onward = next_page_url(self._context(execution, awaited), _mark_of(awaited))
            return too_late_page(*_PAGE_CLOSED, answers, onward)
        return too_late_page(*closed, answers, None)


def _link(begun: Execution, mark: str | None, signature: str) -> _Link:
    """Whoever sent a form is led on to its pages, and must not thereby get to approve their own request."""
    if mark:
        if hmac.compare_digest(signature, answer_signature(begun, mark)):
            return _Link(signature, mark=mark)
    elif hmac.compare_digest(signature, pages_signature(begun.id, begun.created.secret)):
        return _Link(signature, pages_only=True)
    elif hmac.compare_digest(signature, resume_signature(begun)):
        return _Link(signature)
    raise NotFound


def _call_id(request: WebhookRequest, submission: Submission | None) -> str:
    """The same for a second click on the button, and for a program's repeat under its key."""
    if submission and submission.token:
        return submission.digest
    if submission and (key := request.headers.get("idempotency-key")):
        return submission.digest + short_digest(key)
    return secrets.token_hex(8)


def _called_by(call_id: str, history: list[Event]) -> ResumeCalled | None:
    calls = decode_all(each for each in history if each.type == ResumeCalled.TYPE and each.facts["call"] == call_id)
    return next((each for each in calls if isinstance(each, ResumeCalled)), None)


def _form_meant(
    shown: list[ResumeAwaited], submission: Submission | None, repeated: ResumeCalled | None
) -> ResumeAwaited | None:
    """What was meant for one wait never answers a later one."""
    if repeated:
        shown = [each for each in shown if each.suffix == repeated.suffix]
    elif submission and submission.token:
        shown = [each for each in shown if submission.token.startswith(_mark_of(each))]
    return shown[-1] if shown else None


def _forms_shown(execution: Execution, history: list[Event], link: _Link) -> list[ResumeAwaited]:
    waits = decode_all(each for each in history if each.type == ResumeAwaited.TYPE)
    return [each for each in waits if isinstance(each, ResumeAwaited) and each.form and link.opens(each, execution)]


def _guards(execution: Execution, latest: ResumeAwaited | None) -> Guards:
    """A Wait has its own, and later pages have those of their trigger."""
    nodes = execution.workflow.nodes
    if latest and nodes[latest.node].type != FORM_NODE:
        return form_guards(nodes[latest.node])
    trigger = nodes.get(execution.created.node)
    return trigger_guards(trigger) if latest and trigger and trigger.type == FormTrigger.TYPE else Guards()


def _mark_of(awaited: ResumeAwaited) -> str:
    return mark_of(awaited.suffix)


def _is_open(execution: Execution, awaited: ResumeAwaited, now: float) -> bool:
    attempt = execution.attempt
    is_answered = attempt.resumed_with is not None or call_waiting_for(execution, FORM_METHOD, awaited.suffix)
    return attempt.awaited == awaited and not is_answered and (awaited.until is None or now < awaited.until)


def _why_closed(awaited: ResumeAwaited | None, history: list[Event], now: float) -> tuple[str, str]:
    """A title and a text."""
    if awaited is None:
        return _CANCELED
    calls = decode_all(each for each in history if each.type == ResumeCalled.TYPE)
    if any(isinstance(each, ResumeCalled) and each.suffix == awaited.suffix for each in calls):
        return _ANSWERED
    stop = next((each for each in history if each.type in _STOPS), None)
    if stop and stop.type == "execution.timed_out":
        return _EXPIRED
    has_run_out = awaited.until is not None and awaited.until <= (stop.at.timestamp() if stop else now)
    return _EXPIRED if has_run_out else _CANCELED


def _status_page(
    execution: Execution, shown: list[ResumeAwaited], is_over: bool, pages_only: bool, closed: tuple[str, str]
) -> Response:
    """What is shown while there is nothing to fill in."""
    nodes = execution.workflow.nodes
    if not pages_only:
        if is_over or any(nodes[each.node].type != FORM_NODE for each in shown):
            return message_page(*closed, 410)
        return message_page("This form is not ready yet", "The workflow has not got to it.", 202, may_change=True)
    pages = {name for name, node in nodes.items() if node.type == FORM_NODE}
    if not is_over and pages & execution.agenda.nodes_ahead():
        return message_page("Your response has been received", "The next page is not ready yet.", 202, may_change=True)
    if endings := [run.note["ending"] for run in execution.runs if run.node in pages and run.note]:
        return ending_page(endings[-1])
    if is_over and execution.ending != "success":
        return message_page("Something went wrong", "The workflow behind this form did not finish.", 500)
    return ending_page(THANKS)
