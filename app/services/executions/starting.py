"""Starts the published version of a workflow on request: by the API, by a command or from SQL."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from app.platform.errors import Conflict
from app.services.executions.cause import Cause
from app.services.executions.dedup import dedup_prefix
from app.services.executions.executor import Executor
from app.services.executions.journal import execution_id_of
from app.services.workflows import listing
from app.services.workflows.catalog import Catalog
from app.services.workflows.entry import entrance_of
from engine.history.events import CallbackRequested, Via
from engine.model.values import Json
from scheduler.clock import DatabaseClock
from scheduler.database import Database
from scheduler.errors import Duplicate, Outdated
from scheduler.writes import Write


class Start(NamedTuple):
    workflow_id: str
    input: Json
    via: Via
    key: str = ""  # a workflow starts once for each
    at: datetime | None = None
    callback: CallbackRequested | None = None

    @property
    def dedup_key(self) -> str | None:
        return f"{dedup_prefix(self.key)}{self.workflow_id}:start" if self.key else None


class Started(NamedTuple):
    execution_id: str
    is_new: bool


class Starter:
    def __init__(
        self, database: Database, catalog: Catalog, executor: Executor, clock: DatabaseClock, timezone: str
    ) -> None:
        self._database = database
        self._catalog = catalog
        self._executor = executor
        self._clock = clock
        self._timezone = timezone

    async def start(self, start: Start, commit: Callable[[Write], Awaitable[None]] | None = None) -> Started:
        """Raises a `Refusal` if it cannot start. A repeat gets the first one's id, also after an unpublish."""
        try:
            while True:
                cause, execution_id = await self._cause_of(start), await self._executor.ids.next()
                with suppress(Outdated):
                    await self._executor.start(execution_id, cause, commit)
                    return Started(execution_id, is_new=True)
        except Duplicate as duplicate:
            return Started(execution_id_of(duplicate.original_stream), is_new=False)

    async def _cause_of(self, start: Start) -> Cause:
        if (published := await self._catalog.published(start.workflow_id)) is None:
            if original := await self._database.fetchval("overview.stream_of_key", start.dedup_key):
                raise Duplicate(original)
            await listing.find(self._database, start.workflow_id)
            raise Conflict(f"workflow {start.workflow_id} is not published")
        now = self._clock.datetime()
        later = start.at if start.at and start.at > now else None
        trigger, outputs = entrance_of(published.workflow, start.input, later or now, self._timezone)
        cause = Cause(published, "trigger", trigger, outputs, dedup_key=start.dedup_key, via=start.via)
        cause.not_before, cause.seed = later, [start.callback] if start.callback else ()
        return cause
