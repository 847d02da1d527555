"""Workflow versions, parsed once. They never change, so nothing here goes stale."""

import asyncio
import json
from collections import OrderedDict
from typing import NamedTuple

from app.platform.errors import NotFound
from engine.model.parsing import parse_workflow
from engine.model.workflow import Workflow
from scheduler.database import Database, Row, retry_on_outage
from scheduler.writes import Guard

HTTP_WORKFLOW = "~http"  # built in, and makes one call: see the migration

_CAPACITY = 2000


def workflow_stream(workflow_id: str) -> str:
    return f"workflow:{workflow_id}"


class Published(NamedTuple):
    """A published version. An append that is guarded by `still_current` fails once that version is replaced."""

    workflow: Workflow
    still_current: Guard | None  # None for a retry in a workflow that is no longer published
    paused: bool = False


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._versions: OrderedDict[str, Workflow] = OrderedDict()
        self._loading = asyncio.Lock()

    async def version(self, version_id: str) -> Workflow:
        if version_id not in self._versions:
            async with self._loading:  # a thousand executions claimed at once share one query
                if version_id not in self._versions:
                    await self._load(version_id)
        self._versions.move_to_end(version_id)
        return self._versions[version_id]

    async def document(self, version_id: str) -> str:
        return str((await self._row(version_id))["document"])

    async def published(self, workflow_id: str) -> Published | None:
        row = await self._database.fetchrow("workflows.published", workflow_id)
        return await self.published_from(row) if row else None

    async def published_workflow(self, workflow_id: str) -> Workflow | None:
        """For a node. An outage is no fault of that, so this waits for its end."""
        published = await retry_on_outage(lambda: self.published(workflow_id))
        return published.workflow if published else None

    async def published_from(self, row: Row) -> Published:
        workflow = await self.version(str(row["version_id"]))
        return Published(workflow, Guard(workflow_stream(workflow.id), row["seq"]), row["paused"])

    async def _load(self, version_id: str) -> None:
        row = await self._row(version_id)
        self._versions[version_id] = parse_workflow(
            json.loads(row["document"]), workflow_id=row["workflow_id"], version_id=version_id
        )
        if len(self._versions) > _CAPACITY:
            self._versions.popitem(last=False)

    async def _row(self, version_id: str) -> Row:
        row = await self._database.fetchrow("workflows.version", version_id)
        if row is None:
            raise NotFound(f"there is no workflow version {version_id}")
        return row
