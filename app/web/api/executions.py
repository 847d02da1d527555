"""/api/v1/executions, in n8n's shapes."""

import asyncio
from collections.abc import Collection
from typing import Annotated

from litestar import Controller, get, post
from litestar.di import NamedDependency
from litestar.params import JSONBody
from pydantic import AwareDatetime, Field, TypeAdapter, field_validator
from typing_extensions import TypedDict

from app.platform.fields import Input, doc
from app.platform.settings import Settings
from app.services.actions.canceling import cancel
from app.services.actions.retry import ENDED, Retrier, Retry
from app.services.executions.executor import Executor
from app.services.executions.ids import LARGEST_ID
from app.services.executions.journal import execution_stream
from app.services.queries.executions import (
    Execution,
    ExecutionSearch,
    described,
    find_execution,
    find_executions,
    replayed,
)
from app.services.queries.turns import DescribedTurn, find_turns
from app.services.workflows.catalog import Catalog
from app.web.api.codec import Answer, Query
from app.web.api.paging import Page, Paging
from app.web.api.run_data import streamed_if_large
from app.web.parameters import ExecutionId
from scheduler.database import Database, Row
from scheduler.log import Log

POSITION = TypeAdapter(tuple[AwareDatetime, Annotated[int, Field(ge=0, le=LARGEST_ID)]])
_STOP_SECONDS = 5


class _DataOptions(Input):
    include_data: Annotated[bool, doc("Adds each node's output. A viewer may not ask for it.")] = False
    redact_execution_data: Annotated[bool, doc("Refused if it is true.")] = False
    ignore_data_size_limit: Annotated[bool, doc("Changes nothing, since data is always given whole.")] = False

    @field_validator("redact_execution_data")
    @classmethod
    def _is_off(cls, redact: bool) -> bool:
        if redact:
            raise ValueError("data is given whole or not at all; leave out this and includeData")
        return redact


class ExecutionsQuery(_DataOptions, Paging, ExecutionSearch):
    pass


class ExecutionQuery(_DataOptions, extra="ignore"):
    as_of: Annotated[int | None, doc("The id of one of its events. Shows it, with data, as it was just then.")] = None


class TurnsQuery(Input):
    include_data: Annotated[bool, doc("Adds each call's input and output. A viewer may not ask for it.")] = False


class Turns(TypedDict):
    data: Annotated[list[DescribedTurn], doc("One for each try of a node that called a model or a tool.")]


class Executions(Controller):
    path = "/executions"

    @get(after_request=streamed_if_large)
    async def index(
        self, log: NamedDependency[Log], catalog: NamedDependency[Catalog], params: Query[ExecutionsQuery]
    ) -> Page[Execution]:
        """List executions, newest first."""
        only = await params.filter(log.database)
        rows = await find_executions(log.database, only, params.limit + 1, params.position(POSITION))
        page = params.page(rows, lambda row: (row["created_at"], row["id"]), described)
        if params.include_data:
            page["data"] = [await replayed(log, catalog, int(each["id"])) for each in page["data"]]
        return page

    @get("/{execution_id:int}", after_request=streamed_if_large)
    async def show(
        self,
        log: NamedDependency[Log],
        catalog: NamedDependency[Catalog],
        execution_id: ExecutionId,
        params: Query[ExecutionQuery],
    ) -> Execution:
        """Read an execution, as it is or as it was."""
        row = await find_execution(log.database, execution_id)
        if params.as_of is not None:
            return await replayed(log, catalog, execution_id, params.as_of)
        execution = await replayed(log, catalog, execution_id) if params.include_data else described(row)
        if trace_id := await log.database.fetchval("telemetry.trace_id", execution_stream(execution_id)):
            execution["traceId"] = trace_id
        return execution

    @get("/{execution_id:int}/turns")
    async def turns(self, log: NamedDependency[Log], execution_id: ExecutionId, params: Query[TurnsQuery]) -> Turns:
        """List an execution's calls to models and tools, under the node that made them."""
        await find_execution(log.database, execution_id)
        return {
            "data": [each.described() for each in await find_turns(log, execution_id, with_data=params.include_data)]
        }

    @post("/{execution_id:int}/stop", status_code=200, also_answers=[202, 409])
    async def stop(
        self,
        log: NamedDependency[Log],
        executor: NamedDependency[Executor],
        stopping: NamedDependency[asyncio.Event],
        execution_id: ExecutionId,
    ) -> Answer[Execution]:
        """Cancel an execution. The answer is 202 if no worker has acted within five seconds."""
        await cancel(log, executor, execution_id)
        row = await _watch(log.database, stopping, execution_id, _STOP_SECONDS, until=ENDED)
        return Answer(described(row), status_code=200 if row["stopped_at"] else 202)

    @post("/{execution_id:int}/retry", status_code=200, also_answers=[202, 409], after_request=streamed_if_large)
    async def retry(
        self,
        log: NamedDependency[Log],
        catalog: NamedDependency[Catalog],
        retrier: NamedDependency[Retrier],
        settings: NamedDependency[Settings],
        stopping: NamedDependency[asyncio.Event],
        execution_id: ExecutionId,
        data: JSONBody[Retry],
    ) -> Answer[Execution]:
        """Retry an execution from its failed node.

        Answers with the new execution once it has ended or waits, or with 202 after the webhook timeout.
        """
        retry_id = await retrier.retry(execution_id, on_current_version=data.load_workflow, options=data.options)
        row = await _watch(log.database, stopping, retry_id, settings.webhook_timeout_seconds, (*ENDED, "waiting"))
        status = 202 if row["status"] in ("new", "running") else 200
        return Answer(await replayed(log, catalog, retry_id), status_code=status)


async def _watch(
    database: Database, stopping: asyncio.Event, execution_id: int, seconds: float, until: Collection[str]
) -> Row:
    """The execution's row once it has one of these statuses, or when time is up."""
    waited, pause = 0.0, 0.01
    while True:
        await asyncio.sleep(pause)
        waited, pause = waited + pause, min(2 * pause, 0.5)
        row = await find_execution(database, execution_id)
        if row["status"] in until or waited >= seconds or stopping.is_set():
            return row
