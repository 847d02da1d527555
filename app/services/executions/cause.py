"""Why an execution starts, and with what."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from app.services.workflows.catalog import Published
from engine.history import events
from engine.history.agenda import Agenda
from engine.model.responses import Caller, Response
from engine.model.values import Outputs
from engine.run.order import moves_after
from scheduler.admission import Overlap


class Cause(Struct):
    """A trigger that fired."""

    published: Published
    mode: events.Mode
    node: str
    outputs: Outputs
    caller: Caller | None = None
    response: Response | None = None  # given at once, in place of a waiting caller
    dedup_key: str | None = None
    overlap: Overlap | None = None
    fingerprint: str | None = None
    secret: str | None = None  # given if its calls must carry the idempotency keys of an earlier execution
    parent: str | None = None
    ancestry: events.Ancestry | None = None
    retry_of: str | None = None
    trial: events.Trial | None = None  # of a manual execution
    seed: Sequence[events.Event] = ()  # what it begins with, such as node runs: see engine/history/seeding.py
    headers: Mapping[str, str] | None = None  # the caller's, whose trace it continues
    trace: events.Trace | None = None
    tracestate: str | None = None
    via: events.Via | None = None
    error_workflow: str | None = None  # the one that its schedule names
    not_before: datetime | None = None
    holder: str | None = None  # whose share of a worker it uses, if not its workflow's
    due: float | None = None  # from when on it is late
    may_be_large: bool = True  # if not, nobody needs to look through `outputs` to know
    head_start: bool = False  # its nodes may run before it is in the log

    @property
    def awaited_by(self) -> Sequence[str]:
        """The ids of the executions that wait for this one, directly or through others."""
        return self.ancestry["awaited_by"] if self.ancestry else ()

    def first_events(self, now: float) -> list[events.Event]:
        workflow = self.published.workflow
        agenda = Agenda(workflow.up_to(self.trial["until"]) if self.trial else workflow)
        created = events.ExecutionCreated(
            workflow.id,
            workflow.version_id,
            self.mode,
            self.node,
            self.outputs,
            self.not_before.timestamp() if self.not_before else now,
            self.secret or secrets.token_hex(16),
            self.caller,
            self.parent,
            self.ancestry,
            self.retry_of,
            self.fingerprint,
            self.trial,
            trace=self.trace,
            tracestate=self.tracestate,
            moves=moves_after(agenda, self.node, self.outputs, {}),
            via=self.via,
            error_workflow=self.error_workflow,
        )
        return [created, events.ResponseSent(self.response)] if self.response else [created, *self.seed]
