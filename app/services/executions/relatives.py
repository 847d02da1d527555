"""What one execution causes in others. Each effect is in the same append as its cause, so it happens exactly once.

A dead letter is reported from facts alone, since its data may be what kills the instance.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeAlias

from app.platform.settings import Settings
from app.services.executions.callbacks import callback_cause
from app.services.executions.cause import Cause
from app.services.executions.error_workflows import first_handler
from app.services.executions.ids import ExecutionIds
from app.services.executions.journal import entry_of, execution_id_of, execution_stream
from app.services.executions.retries import Chain, chain_from
from app.services.workflows.catalog import HTTP_WORKFLOW, Catalog, Published
from app.services.workflows.listing import WORKFLOW_ID
from engine.context.children import NO_ANCESTRY
from engine.history import events
from engine.model.errors import Failure
from engine.model.values import unpack_json
from engine.nodes.triggers.error import FailureReport
from scheduler.database import retry_on_outage
from scheduler.errors import Duplicate, Outdated, Stale
from scheduler.log import Log
from scheduler.writes import Write

# Commits an execution's own events together with these writes.
Commit: TypeAlias = Callable[[Sequence[Write]], Awaitable[None]]
Start: TypeAlias = Callable[[str, Cause, Callable[[Write], Awaitable[None]]], Awaitable[None]]

_DEAD: Failure = {"message": "The execution crashed again and again, and was set aside as a dead letter"}


class ParentNotice(NamedTuple):
    parent: str  # its stream
    event: events.ChildWaiting | events.ChildFinished


class Relatives:
    def __init__(self, log: Log, catalog: Catalog, ids: ExecutionIds, start: Start, settings: Settings) -> None:
        self._log = log
        self._catalog = catalog
        self._ids = ids
        self._start = start
        self._public_url = settings.public_url
        self._default_error_workflow = settings.error_workflow

    async def published(self, workflow_id: str) -> Published | None:
        is_id = WORKFLOW_ID.fullmatch(workflow_id)
        return await retry_on_outage(lambda: self._catalog.published(workflow_id)) if is_id else None

    async def chain_from(self, execution_id: str) -> Chain:
        return await retry_on_outage(lambda: chain_from(self._log, self._catalog, execution_id))

    async def new_id(self) -> str:
        return await retry_on_outage(self._ids.next)

    async def start(self, execution_id: str, cause: Cause, commit: Commit) -> None:
        await self._start(execution_id, cause, lambda write: commit([write]))

    async def commit_and_notify(
        self, commit: Commit, notice: ParentNotice | None, report: FailureReport | None
    ) -> None:
        """Commits an execution's end or wait, and in the same append tells its parent and starts its error workflow.

        Either is dropped if it is refused: the parent may have ended, and a requeued dead letter has done both before.
        """
        while True:
            signals = [_signal(notice)] if notice else []
            try:
                if report and (cause := await self._error_workflow(report)):
                    return await self.start(await self.new_id(), cause, _together_with(signals, commit))
                return await commit(signals)
            except Outdated:
                continue
            except Stale:
                if notice is None:
                    raise
                notice = None
            except Duplicate as duplicate:
                if notice and duplicate.original_stream == notice.parent:
                    notice = None
                elif report:
                    report = None
                else:
                    raise

    async def dead_letter(self, write: Write) -> None:
        """Commits `write`, and reports the dead letter as a failure to its parent and its error workflow."""
        ((facts, last_node, callback),) = await retry_on_outage(
            lambda: self._log.database.fetch("executions.whereabouts", write.stream)
        )
        workflow = await retry_on_outage(lambda: self._catalog.version(facts["version_id"]))
        execution_id, ancestry = execution_id_of(write.stream), facts.get("ancestry", NO_ANCESTRY)
        result = events.ChildFinished(execution_id, "error", [], error=_DEAD)
        commit: Commit = lambda also: self._log.append(write, *also)  # noqa: E731
        if callback:
            requested = events.CallbackRequested(**unpack_json(callback))
            commit = self.with_callback(commit, requested, execution_id, workflow.id, "crashed")
        origin = facts["mode"], ancestry, facts.get("retry_of")
        await self.commit_and_notify(
            commit,
            ParentNotice(facts["parent"], result) if ancestry["awaited_by"] else None,
            FailureReport(execution_id, workflow, *origin, last_node, _DEAD, facts.get("error_workflow")),
        )

    def with_callback(
        self, commit: Commit, callback: events.CallbackRequested, execution_id: str, workflow_id: str, status: str
    ) -> Commit:
        """Makes `commit` also create the execution that calls back."""

        async def commit_both(writes: Sequence[Write]) -> None:
            caller = await retry_on_outage(lambda: self._catalog.published(HTTP_WORKFLOW))
            assert caller is not None
            cause = callback_cause(caller, callback, execution_id, workflow_id, status)
            await self.start(await self.new_id(), cause, _together_with(writes, commit))

        return commit_both

    async def _error_workflow(self, report: FailureReport) -> Cause | None:
        ranked, execution_id = report.handler_ids(self._default_error_workflow), report.execution_id
        handler = await retry_on_outage(lambda: first_handler(self._catalog, ranked, execution_id=execution_id))
        if handler is None:
            return None
        handlers = [*report.ancestry["handlers"], handler.published.workflow.id]
        return Cause(
            handler.published,
            "error",
            handler.node,
            handler.trigger.trigger(report, f"{self._public_url}/console/executions/{execution_id}"),
            dedup_key=f"error:{execution_id}",
            parent=execution_stream(execution_id),
            ancestry={"depth": 0, "awaited_by": [], "handlers": handlers},
        )


def _signal(notice: ParentNotice) -> Write:
    return Write.signal(notice.parent, entry_of(notice.event), f"{notice.event.TYPE}:{notice.event.child}")


def _together_with(writes: Sequence[Write], commit: Commit) -> Commit:
    return lambda more: commit([*writes, *more])
