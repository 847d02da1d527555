"""Works out what an execution must wait for, from its workflow's settings and its trigger's item."""

import hashlib

from app.services.executions.cause import Cause
from app.services.executions.journal import execution_stream
from app.services.workflows.catalog import Catalog, workflow_stream
from engine.context.runtime import Runtime
from engine.expressions import Scope
from engine.history.agenda import PendingRun, Source
from engine.history.state import Execution
from engine.model.errors import NodeError
from engine.model.javascript import to_string
from engine.model.values import dump_json
from engine.nodes.ai.chat import session_of
from scheduler.admission import Lane, Overlap, terms
from scheduler.database import Database
from scheduler.writes import Write

_SHOWN_CHARACTERS = 200


class FlowControl:
    def __init__(self, database: Database, catalog: Catalog, runtime: Runtime) -> None:
        self._catalog = catalog
        self._database = database
        self._runtime = runtime

    async def impose(self, write: Write, execution: Execution, cause: Cause, *, may_jump: bool = False) -> None:
        """Adds the terms of a new execution, if it has any, to the write that creates it.

        A chat turn that `may_jump` is written as if its session were free, and is `Overlapping` otherwise.
        """
        if cause.trial:  # someone is waiting for it, and a draft's limits are not in force
            return
        published, overlap = cause.published, cause.overlap
        if cause.retry_of:  # it may run an old version, but today's limits hold
            published = await self._catalog.published(execution.workflow.id) or published
        settings = published.workflow.settings.onceward
        if settings.priority:
            terms.prioritize(write, settings.priority)
        limited = settings.concurrency or settings.rate_limit or (overlap and overlap.policy != "allow")
        if session := session_of(execution.workflow.nodes[cause.node], cause.outputs):
            group = f"chat:{execution.workflow.id}:{_digest(session)}"
            if may_jump and not (limited or published.paused):
                terms.take_if_free(write, group)
                return
            overlap, limited = overlap or Overlap("queue", group), True
        # Nothing refuses a retry's append if the workflow has changed meanwhile, so only the gate can tell.
        if not (limited or published.paused or cause.retry_of or cause.not_before):
            return
        gate = workflow_stream(execution.workflow.id)
        template = settings.concurrency.key if settings.concurrency else None
        key, note = await self._key_of(execution, template) if template else (None, {})
        holders = [execution_stream(each) for each in cause.awaited_by]
        if cause.not_before:
            terms.defer(write, Lane(gate, key or ""), cause.not_before, dump_json(note))
        elif not (holders and await terms.inherit(self._database, write, gate, key, holders)):
            terms.block(write, Lane(gate, key or ""), overlap, dump_json(note))

    async def _key_of(self, execution: Execution, template: str) -> tuple[str, dict[str, str]]:
        """The key's digest, and a note for operators. Executions without a usable key all share the empty one."""
        trigger, runtime = execution.runs[0], self._runtime
        output = next((number for number, items in enumerate(trigger.outputs) if items), 0)
        pending = PendingRun(trigger.node, (Source(trigger.node, 0, output),))
        scope = Scope(execution, pending, execution.workflow.timezone(runtime.timezone), runtime.clock.now())
        try:
            value = (await runtime.evaluator.resolve(template, scope, [0], splice_json=True))[0]
        except NodeError as error:
            return "", {"key_error": str(error)[:_SHOWN_CHARACTERS]}
        if value is None or value == "":
            return "", {"key_error": "the expression gives no value"}
        text = dump_json(value) if isinstance(value, dict | list) else to_string(value)
        return _digest(text), {"key_value": text[:_SHOWN_CHARACTERS]}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
