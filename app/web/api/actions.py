"""Operators' actions that n8n's API does not have, or has with another meaning."""

from typing import Annotated, Literal, cast

from litestar import Controller, delete, post
from litestar.di import NamedDependency
from litestar.params import JSONBody
from pydantic import Field, field_validator
from typing_extensions import TypedDict

from app.platform.fields import Between, Input, Time, doc, matching
from app.services.access import key_in_use
from app.services.actions import bulk_retry, dead_letters
from app.services.actions.retry import Retrier, Retry
from app.services.executions import erasure
from app.services.executions.executor import Executor
from app.services.executions.journal import execution_stream
from app.services.queries.executions import Execution, ExecutionFacts, ExecutionSearch, described, find_execution
from app.services.workflows.listing import WORKFLOW_ID
from app.web.api.executions import POSITION
from app.web.api.paging import Page, Paging, cursor_at
from app.web.parameters import ExecutionId
from engine.model.values import Json
from scheduler.database import Database
from scheduler.log import Log


class BulkRetry(Paging, Retry, ExecutionSearch, extra="forbid"):
    """It needs a time, a workflow, a schedule or a label. Without a status, it takes errors and timeouts."""

    dry_run: Annotated[bool, doc("Only says what would be retried.")] = False
    again: Annotated[bool, doc("Also takes those whose retries have failed, each at its newest retry.")] = False

    @field_validator(*ExecutionSearch.model_fields, mode="before")
    @classmethod
    def _is_not_empty(cls, given: Json) -> Json:
        texts = given if isinstance(given, list) else [given]
        if not texts or any(isinstance(each, str) and not each.strip() for each in texts):
            raise ValueError("is empty, and would match everything")
        return given


class BulkStop(Input):
    status: Annotated[
        list[Literal["queued", "running", "waiting"]],
        Field(min_length=1),
        doc("Those to stop. An execution that is queued has the status new."),
    ]
    workflow_id: Annotated[
        Annotated[str, matching(WORKFLOW_ID, "a workflow's id")] | None,
        doc("Only those of this workflow, unless it is all."),
    ] = None
    started_after: Annotated[Time | None, doc("Only those that started, or were queued, at this time or later.")] = None
    started_before: Annotated[Time | None, doc("Only those that did so at this time or earlier.")] = None


class Stopped(TypedDict):
    stopped: Annotated[int, doc("How many were told to stop.")]


class Fork(Input):
    node: Annotated[str, doc("The name of the node to run again from.")]
    run: Annotated[int, Between(0, 10**9), doc("Which run of that node, counted from 0.")] = 0
    step: Annotated[
        str | None, doc("In a function, the first step to run again. The node has the function's name.")
    ] = None
    load_workflow: Annotated[bool, doc("Runs the workflow's current version, and not the one that ran.")] = False


class ErasedExecution(ExecutionFacts):
    id: Annotated[int, doc("Its id. In this one answer it is a number, as in n8n.")]


class Actions(Controller):
    path = "/executions"

    @post("/retry", status_code=200)
    async def retry_matching(
        self, database: NamedDependency[Database], retrier: NamedDependency[Retrier], data: JSONBody[BulkRetry]
    ) -> Page[bulk_retry.RetryVerdict]:
        """Retry the executions that match a filter, each once, a page at a time."""
        only, before = await data.filter(database), data.position(POSITION)
        verdicts, next_before = await bulk_retry.plan(database, only, before, data.limit, again=data.again)
        verdicts.reverse()
        if not data.dry_run:
            verdicts = [
                await bulk_retry.carry_out(retrier, each, on_current_version=data.load_workflow, options=data.options)
                for each in verdicts
            ]
        return {"data": [each.described() for each in verdicts], "nextCursor": next_before and cursor_at(next_before)}

    @post("/stop", status_code=200)
    async def stop_matching(
        self, database: NamedDependency[Database], executor: NamedDependency[Executor], data: JSONBody[BulkStop]
    ) -> Stopped:
        """Cancel the unfinished executions that match a filter."""
        statuses, stopped = ["new" if each == "queued" else each for each in data.status], 0
        for workflow_id in key_in_use.get().narrow(None if data.workflow_id == "all" else data.workflow_id):
            bounds = data.started_after, data.started_before
            rows = await database.fetch("actions.unfinished_matching", statuses, workflow_id, *bounds)
            stopped += await executor.cancel_each([row["stream"] for row in rows], workflow_id or "")
        return {"stopped": stopped}

    @post("/{execution_id:int}/fork", status_code=202, also_answers=[409])
    async def fork(
        self,
        log: NamedDependency[Log],
        retrier: NamedDependency[Retrier],
        execution_id: ExecutionId,
        data: JSONBody[Fork],
    ) -> Execution:
        """Start a new execution from a node of this one."""
        fork_id = await retrier.fork(
            execution_id, data.node, data.run, data.step, on_current_version=data.load_workflow
        )
        return described(await find_execution(log.database, fork_id))

    @post("/{execution_id:int}/requeue", status_code=202, also_answers=[409])
    async def requeue(self, log: NamedDependency[Log], execution_id: ExecutionId) -> Execution:
        """Bring a dead letter back."""
        await dead_letters.requeue(log, execution_stream(execution_id))
        return described(await find_execution(log.database, execution_id))

    @post("/{execution_id:int}/discard", status_code=200, also_answers=[409])
    async def discard(self, log: NamedDependency[Log], execution_id: ExecutionId) -> Execution:
        """Give a dead letter up."""
        await dead_letters.discard(log, execution_id)
        return described(await find_execution(log.database, execution_id))

    @delete("/{execution_id:int}", status_code=200, also_answers=[409])
    async def erase(self, log: NamedDependency[Log], execution_id: ExecutionId) -> ErasedExecution:
        """Erase the data of an execution. It stays listed."""
        return cast(ErasedExecution, {**described(await erasure.erase(log, execution_id)), "id": execution_id})
