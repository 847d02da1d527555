"""Tells error workflows of missed runs. A database trigger lists each miss, whichever process or release records it."""

import functools
import json
from contextlib import suppress

from app.platform.settings import Settings
from app.services.executions.cause import Cause
from app.services.executions.error_workflows import first_handler
from app.services.executions.executor import Executor
from app.services.queries.runs import WHY_MISSED
from app.services.schedules.targets import ERROR_WORKFLOW
from app.services.workflows.catalog import HTTP_WORKFLOW, Catalog
from engine.model.values import Json
from scheduler.database import Row
from scheduler.errors import Duplicate, Outdated
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.writes import Statement, Write

_BATCH = 500
_POLL_SECONDS = 1.0


class MissReports:
    def __init__(self, log: Log, catalog: Catalog, executor: Executor, settings: Settings) -> None:
        self._log = log
        self._catalog = catalog
        self._executor = executor
        self._settings = settings
        self.loop = Loop("reports of missed runs", self._report_some)

    async def _report_some(self) -> float:
        misses, settled = await self._log.database.fetch("schedules.unreported_misses", _BATCH), []
        for miss in misses:
            with suppress(Outdated):  # the error workflow has just changed, so the miss stays for the next turn
                with suppress(Duplicate):  # another instance was first
                    if cause := await self._cause_of(miss):
                        commit = functools.partial(self._commit, miss["id"])
                        await self._executor.start(await self._executor.ids.next(), cause, commit)
                settled.append(miss["id"])
        if settled:
            await self._log.database.fetch("schedules.forget_misses", settled)
        return 0 if len(misses) == _BATCH else _POLL_SECONDS

    async def _commit(self, miss_id: int, write: Write) -> None:
        write.companion = Statement("schedules.forget_misses", [[miss_id]])
        await self._log.append(write)

    async def _cause_of(self, miss: Row) -> Cause | None:
        target = json.loads(miss["target"])
        if not target or target.get("poll"):  # it has been deleted, or the next poll finds what this one would have
            return None
        ranked = dict.fromkeys(filter(None, [target.get(ERROR_WORKFLOW), self._settings.error_workflow]))
        if not (handler := await first_handler(self._catalog, ranked, schedule_id=miss["schedule_id"])):
            return None
        return Cause(
            handler.published,
            "error",
            handler.node,
            [[{"json": _item(miss, f"{self._settings.public_url}/console/schedules/{miss['schedule_id']}")}]],
            dedup_key=f"missed:{miss['id']}",
            ancestry={"depth": 0, "awaited_by": [], "handlers": [handler.published.workflow.id]},
        )


def _item(miss: Row, url: str) -> dict[str, Json]:
    """It has the fields of a failure that alerts usually quote, so that one error workflow serves both."""
    facts, name = miss["facts"], miss["workflow_name"] if miss["owner"] else miss["name"]
    runs = f"its run of {facts['from']}"
    if facts["count"] > 1:
        runs = f"{facts['count']:,} runs from {facts['from']} to {facts['to']}"
    error = {"message": f'The schedule "{name}" missed {runs}: {WHY_MISSED[facts["reason"]]}'}
    return {
        "execution": {"url": url, "error": error, "mode": "trigger"},
        "workflow": {"id": miss["subject"] or HTTP_WORKFLOW, "name": miss["workflow_name"] or name},
        "schedule": {"id": miss["schedule_id"], "name": name},
        "missed": {key: facts[key] for key in ("reason", "from", "to", "count")},
    }
