"""Polls: a run of a poll trigger asks the source, and its end commits with the cursor and the execution."""

import functools
import json
from contextlib import suppress
from typing import Any, NamedTuple

from app.services.executions.cause import Cause
from app.services.executions.executor import Executor
from app.services.static_data import Stored
from app.services.trigger_tasks import failure, poll_scope
from app.services.workflows.catalog import Catalog, Published
from engine.context.runtime import Runtime
from engine.context.triggers.context import TriggerContext, fingerprint_of
from engine.context.triggers.polling import Polled, PollTrigger
from engine.http.timeouts import CallTimeout
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.model.workflow import Node
from engine.nodes.registry import node_type_of
from engine.packages.catalog import MissingPackage
from scheduler.admission import Overlap
from scheduler.database import Database
from scheduler.errors import Outdated, Overlapping
from scheduler.schedules import Run, Start
from scheduler.schedules.dispatch import Prepare
from scheduler.schedules.lateness import Lateness
from scheduler.writes import Entry

PACKAGE_PATIENCE_SECONDS = 60  # for which a run is left to instances that have its package


class _Poller(NamedTuple):
    published: Published
    node: Node
    trigger: PollTrigger[Any]


class Polls:
    """Starts the runs of poll triggers, and leaves all other runs to `others`."""

    def __init__(
        self,
        others: Prepare,
        database: Database,
        executor: Executor,
        catalog: Catalog,
        runtime: Runtime,
        lateness: Lateness,
        timeout: float,
    ) -> None:
        self._others = others
        self._database = database
        self._executor = executor
        self._catalog = catalog
        self._runtime = runtime
        self._lateness = lateness
        self._timeout = timeout

    async def prepare(self, run: Run) -> Start:
        target = json.loads(run.target)
        if not target.get("poll"):
            return await self._others(run)
        try:
            await self._find(target)
        except MissingPackage as missing:
            if self._runtime.clock.now() < run.due.timestamp + PACKAGE_PATIENCE_SECONDS / 2:
                raise
            return functools.partial(run.end, failure("poll.failed", target["workflowId"], {}, missing))
        return functools.partial(self._start, run, target)

    async def _start(self, run: Run, target: Json) -> None:
        await run.due.comes()
        if run.occasion is None:
            self._lateness.note_start(run.schedule_id, run.due.timestamp)
        if not (poller := await self._find(target)):
            return await run.miss("unpublished")
        workflow_id, facts = target["workflowId"], {"node": poller.node.name}
        stored = await Stored.read(self._database, workflow_id, poll_scope(poller.node.key))
        try:
            polled = await self._poll(poller, stored.value)
        except Exception as error:  # the next poll is the next try
            return await run.end(failure("poll.failed", workflow_id, facts, error))
        while True:
            with suppress(Outdated):
                return await self._commit(run, poller, stored, polled)
            current = await self._find(target)
            if (
                not current
                or fingerprint_of(current.node) != fingerprint_of(poller.node)
                or stored != await Stored.read(self._database, workflow_id, stored.scope)
            ):
                return await run.end(Entry("poll.superseded", facts, progress=True))
            poller = current

    async def _find(self, target: Json) -> _Poller | None:
        if published := await self._catalog.published(target["workflowId"]):
            for node in published.workflow.nodes.values():
                is_meant = node.key == target["nodeId"] and not node.disabled
                if is_meant and isinstance(trigger := node_type_of(node), PollTrigger):
                    return _Poller(published, node, trigger)
        return None

    async def _poll(self, poller: _Poller, state: dict[str, Json]) -> Polled:
        context = TriggerContext(poller.published.workflow, poller.node, self._runtime)
        self._runtime.threads.use_for(context.workflow.id)
        try:
            async with context.connection(), CallTimeout(self._timeout):
                return await poller.trigger.poll(context, state)
        except TimeoutError:
            raise NodeError(f"the poll took longer than {self._timeout:g} seconds") from None

    async def _commit(self, run: Run, poller: _Poller, stored: Stored, polled: Polled) -> None:
        moved = [] if polled.state == stored.value else [stored.replacement(polled.state, run.stream)]
        if not polled.items:
            return await run.end(Entry("poll.empty", {"node": poller.node.name}, progress=True), *moved)
        overlap = Overlap(run.overlap, f"{stored.workflow_id}:{poller.node.key}")
        cause = Cause(poller.published, "trigger", poller.node.name, [polled.items], overlap=overlap)
        try:
            await self._executor.start(
                await self._executor.ids.next(), cause, lambda execution: run.start(execution, *moved)
            )
        except Overlapping as overlapping:  # the cursor stays, so a later poll finds the same items
            await run.miss("overlap", earlier=overlapping.earlier_stream)
