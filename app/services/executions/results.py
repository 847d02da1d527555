"""What an execution came to, and waiting for that. One query looks for all who wait on an instance."""

import asyncio
from contextlib import suppress
from typing import Annotated, NotRequired

from typing_extensions import TypedDict

from app.platform.errors import Busy
from app.platform.fields import doc
from app.services.executions.journal import execution_stream, replay
from app.services.executions.summary import Status
from app.services.workflows.catalog import Catalog
from engine.history.state import Execution
from engine.model.errors import error_object
from engine.model.values import Json
from engine.nodes.remote.function import function_in
from engine.nodes.remote.items import value_of
from scheduler.budget import Budget
from scheduler.database import Row
from scheduler.log import Log
from scheduler.loops import Loop
from scheduler.wakeups import Wakeups

_ENDED = "ended:"  # with an execution's id, a wake-up topic
_POLL_SECONDS = 0.5


class Result(TypedDict):
    executionId: Annotated[str, doc("The execution.")]
    status: Annotated[Status, doc("Where it stands. A dead letter is crashed.")]
    result: NotRequired[
        Annotated[Json, doc("After a success, what a function returned, or the JSON of a workflow's last items.")]
    ]
    error: NotRequired[Annotated[dict[str, Json], doc("Why it ended in any other way. It has at least a message.")]]


async def result_of(log: Log, catalog: Catalog, row: Row) -> Result:
    """`row` is the execution's. Raises `Erased`."""
    result: Result = {"executionId": str(row["id"]), "status": row["status"]}
    if row["status"] == "crashed":  # its data may be what kills
        result["error"] = {"message": "The execution crashed again and again, and was set aside as a dead letter"}
    elif row["status"] == "canceled" and not await log.database.fetchval("executions.timed_out", row["id"]):
        result["error"] = {"message": "The execution was cancelled"}
    elif row["stopped_at"]:
        execution = await replay(catalog, await log.read(execution_stream(row["id"])))
        items = next(filter(None, execution.last_run.outputs), [])
        if execution.error:
            result["error"] = error_object(execution.error)
        else:
            result["result"] = value_of(items) if function_in(execution.workflow) else [each["json"] for each in items]
    return result


class Endings:
    """Those who wait on this instance for executions to stop, whichever instance runs them."""

    def __init__(self, log: Log, wakeups: Wakeups, callers: Budget) -> None:
        self._database = log.database
        self._wakeups = wakeups
        self._callers = callers
        self._waiting: dict[str, set[asyncio.Event]] = {}  # by execution
        self._is_dismissing = False
        self.loop = Loop("ending watch", self._look)
        wakeups.subscribe(self._on_wakeup)

    async def wait(self, execution_id: str, workflow_id: str, seconds: float) -> None:
        """Until it has stopped, time is up or the instance is stopping. Raises `Busy`."""
        if self._is_dismissing:
            return
        if not self._callers.try_take(workflow_id):
            raise Busy(f"too many callers are waiting for workflow {workflow_id}; ask again shortly")
        waiters, ended = self._waiting.setdefault(execution_id, set()), asyncio.Event()
        waiters.add(ended)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    # An ending that was announced before now is not announced again.
                    if not await self._database.fetch("executions.stopped_among", [int(execution_id)]):
                        await ended.wait()
        finally:
            self._callers.release(workflow_id)
            waiters.remove(ended)
            if not waiters:
                del self._waiting[execution_id]

    def announce(self, execution: Execution) -> None:
        """Other instances are told only of those that were started on request, which someone is likely to await."""
        if execution.ending and execution.created.via:
            self._wakeups.send(_ENDED + execution.id)
        elif execution.ending:
            self._release(execution.id)

    def dismiss_all(self) -> None:
        self._is_dismissing = True
        for execution_id in self._waiting:
            self._release(execution_id)

    def _on_wakeup(self, topic: str) -> None:
        if topic.startswith(_ENDED):
            self._release(topic.removeprefix(_ENDED))

    def _release(self, execution_id: str) -> None:
        for ended in self._waiting.get(execution_id, ()):
            ended.set()

    async def _look(self) -> float:
        if self._waiting:
            for row in await self._database.fetch("executions.stopped_among", list(map(int, self._waiting))):
                self._release(str(row["id"]))
        return _POLL_SECONDS
