"""Turns runs into executions."""

import asyncio
import functools
import json

from app.services.executions.cause import Cause
from app.services.executions.executor import Executor, Prepared
from app.services.schedules.targets import ERROR_WORKFLOW, first_run_of, owner_of_runs, start_key
from app.services.workflows.catalog import HTTP_WORKFLOW, Catalog, Published
from engine.model.values import Json
from engine.nodes.network.scheduled_call import holder_of_call
from scheduler.admission import Overlap
from scheduler.budget import Budget
from scheduler.errors import Duplicate, Outdated, Overlapping
from scheduler.schedules import Run, Start

_CAPACITY = 2000
# A burst goes in waves, so that short executions have ended, and freed their slots, when the next wave needs them.
# One workflow's share of this is as large as one timed commit can be.
_AT_ONCE = 236


class ScheduledStarts:
    """Remembers published versions. That is safe because a commit that relies on an outdated one is refused."""

    def __init__(self, executor: Executor, catalog: Catalog, timezone: str) -> None:
        self._executor = executor
        self._catalog = catalog
        self._timezone = timezone
        self._published: dict[str, Published] = {}
        self._loading = asyncio.Lock()
        self.budget = Budget("scheduled starts", _AT_ONCE)

    async def prepare(self, run: Run) -> Start:
        return functools.partial(self._start, run, await self._prepared(run, distrusted=None))

    async def _start(self, run: Run, prepared: Prepared | None) -> None:
        workflow_id = prepared.cause.published.workflow.id if prepared else _workflow_of(json.loads(run.target))
        async with self.budget.holding(workflow_id):
            # The cached version may be too old to have the node that the run starts at.
            prepared = prepared or await self._prepared(run, self._published.get(workflow_id))
            while prepared:
                try:
                    return await self._executor.open(prepared, run.start)
                except Duplicate as duplicate:
                    return await run.already_started(duplicate.original_stream)
                except Overlapping as overlapping:
                    return await run.miss("overlap", earlier=overlapping.earlier_stream)
                except Outdated:
                    prepared = await self._prepared(run, distrusted=prepared.cause.published)
            return await run.miss("unpublished")

    async def _prepared(self, run: Run, distrusted: Published | None) -> Prepared | None:
        cause = await self._cause_of(run, distrusted)
        return (
            self._executor.prepare(await self._executor.ids.next(), cause, run.instant.timestamp()) if cause else None
        )

    async def _current(self, workflow_id: str, distrusted: Published | None) -> Published | None:
        if (known := self._published.get(workflow_id)) and known is not distrusted:
            return known
        async with self._loading:  # a thousand runs of one instant share one query
            if (known := self._published.get(workflow_id)) and known is not distrusted:
                return known
            self._published.pop(workflow_id, None)
            if published := await self._catalog.published(workflow_id):
                self._published[workflow_id] = published
                if len(self._published) > _CAPACITY:
                    del self._published[next(iter(self._published))]
            return published

    async def _cause_of(self, run: Run, distrusted: Published | None) -> Cause | None:
        target = json.loads(run.target)
        published = await self._current(_workflow_of(target), distrusted)
        if published is None:
            return None
        first_run = first_run_of(target, published.workflow, run.schedule_id, run.instant, self._timezone)
        if first_run is None:
            return None
        owner = owner_of_runs(target, run.schedule_id)
        dedup_key = None if run.occasion == "manual" else start_key(owner, run.instant)
        cause = Cause(published, "trigger", *first_run, dedup_key=dedup_key, overlap=Overlap(run.overlap, owner))
        cause.due = run.due.timestamp if run.occasion is None else None
        cause.holder = holder_of_call(HTTP_WORKFLOW, target["http"]["url"]) if "http" in target else None
        cause.error_workflow = target.get(ERROR_WORKFLOW)
        return cause


def _workflow_of(target: Json) -> str:
    return str(target.get("workflowId", HTTP_WORKFLOW))
