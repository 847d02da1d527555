"""/api/v1/executions, in n8n's shapes."""

import asyncio
from collections.abc import Collection
from typing import Annotated, TypeAlias

from litestar import Controller, get, post
from litestar.di import NamedDependency, Provide
from litestar.params import FromQuery, PathParameter, QueryParameter, SkipValidation
from pydantic import AwareDatetime, Field, TypeAdapter

from app.platform.errors import BadInput
from app.platform.fields import Fields
from app.server.instance import Instance
from app.services.actions.canceling import cancel
from app.services.actions.retry import ENDED, retry_options
from app.services.executions.ids import LARGEST_ID
from app.services.executions.journal import execution_stream
from app.services.queries.executions import (
    Filter,
    described,
    execution_filter,
    find_execution,
    find_executions,
    replayed,
)
from app.web.api.parameters import refuse_unapplied_parameters
from app.web.api.wire import (
    Answer,
    AnyRequest,
    IncludeData,
    Limit,
    ThisInstance,
    answer,
    page,
    read_cursor,
    read_object,
)
from engine.history.events import RetryOptions
from engine.model.values import Json
from scheduler.database import Row

ExecutionId: TypeAlias = Annotated[int, PathParameter(ge=0, le=LARGEST_ID)]

CURSOR = TypeAdapter(tuple[AwareDatetime, Annotated[int, Field(ge=0, le=LARGEST_ID)]])
RETRY_FIELDS = ("loadWorkflow", "newKeys", "changedWrites")
_STOP_SECONDS = 5


async def _filter(
    instance: ThisInstance,
    statuses: Annotated[list[str] | None, QueryParameter(name="status")] = None,
    modes: Annotated[list[str] | None, QueryParameter(name="mode")] = None,
    workflow_id: Annotated[str | None, QueryParameter(name="workflowId")] = None,
    schedule_id: Annotated[str | None, QueryParameter(name="scheduleId")] = None,
    since: FromQuery[str | None] = None,
    until: FromQuery[str | None] = None,
    labels: Annotated[list[str] | None, QueryParameter(name="label")] = None,
    idempotency_key: Annotated[str | None, QueryParameter(name="idempotencyKey")] = None,
    started_after: Annotated[str | None, QueryParameter(name="startedAfter")] = None,
    started_before: Annotated[str | None, QueryParameter(name="startedBefore")] = None,
) -> Filter:
    return await execution_filter(
        instance.database,
        statuses=statuses or (),
        modes=modes or (),
        workflow_id=workflow_id,
        schedule_id=schedule_id,
        since=since,
        until=until,
        labels=labels or (),
        idempotency_key=idempotency_key,
        started_after=started_after,
        started_before=started_before,
    )


def _with_data(
    include_data: IncludeData = False,
    redact: Annotated[bool, QueryParameter(name="redactExecutionData")] = False,
    _of_any_size: Annotated[bool, QueryParameter(name="ignoreDataSizeLimit")] = False,
) -> bool:
    if redact:
        raise BadInput("redactExecutionData: data is given whole or not at all; leave out this and includeData")
    return include_data


_WITH_DATA = {"with_data": Provide(_with_data, sync_to_thread=False)}


class Executions(Controller):
    path = "/executions"

    @get(dependencies={"only": Provide(_filter), **_WITH_DATA}, guards=[refuse_unapplied_parameters])
    async def index(
        self,
        instance: ThisInstance,
        only: NamedDependency[SkipValidation[Filter]],
        with_data: NamedDependency[bool],
        limit: Limit = 100,
        cursor: FromQuery[str | None] = None,
    ) -> Answer:
        rows = await find_executions(instance.database, only, limit + 1, read_cursor(cursor, CURSOR))
        data = [await _shown(instance, row, with_data) for row in rows[:limit]]
        return page(rows, limit, lambda row: (row["created_at"], row["id"]), data)

    @get("/{execution_id:int}", dependencies=_WITH_DATA)
    async def show(
        self,
        instance: ThisInstance,
        execution_id: ExecutionId,
        with_data: NamedDependency[bool],
        as_of: Annotated[int | None, QueryParameter(name="asOf")] = None,
    ) -> Answer:
        row = await find_execution(instance.database, execution_id)
        if as_of is not None:
            return answer(await replayed(instance.log, instance.catalog, execution_id, as_of))
        shown = await _shown(instance, row, with_data)
        trace_id = await instance.database.fetchval("telemetry.trace_id", execution_stream(execution_id))
        return answer({**shown, "traceId": trace_id} if trace_id else shown)

    @post("/{execution_id:int}/stop")
    async def stop(self, instance: ThisInstance, execution_id: ExecutionId) -> Answer:
        """Answers 202 if no worker has acted on the request yet. One will."""
        await cancel(instance.log, instance.executor, execution_id)
        row = await _watch(instance, execution_id, _STOP_SECONDS, until=ENDED)
        return answer(await _shown(instance, row, False), 200 if row["stopped_at"] else 202)

    @post("/{execution_id:int}/retry")
    async def retry(self, instance: ThisInstance, request: AnyRequest, execution_id: ExecutionId) -> Answer:
        """Answers once the new execution has ended or waits, and with 202 if that takes too long."""
        body = await read_object(request)
        fields = Fields(body, "", RETRY_FIELDS, ignored=body)
        current, options = fields.flag("loadWorkflow"), read_retry_options(fields)
        retry_id = await instance.retrier.retry(execution_id, on_current_version=current, options=options)
        seconds = instance.settings.webhook_timeout_seconds
        row = await _watch(instance, retry_id, seconds, until=(*ENDED, "waiting"))
        return answer(await _shown(instance, row, True), 202 if row["status"] in ("new", "running") else 200)


def read_retry_options(fields: Fields) -> RetryOptions:
    return retry_options(fields.flag("newKeys"), fields.text("changedWrites", ""))


async def _watch(instance: Instance, execution_id: int, seconds: float, until: Collection[str]) -> Row:
    """The execution's row once it has one of these statuses, or when time is up."""
    waited, pause = 0.0, 0.01
    while True:
        await asyncio.sleep(pause)
        waited, pause = waited + pause, min(2 * pause, 0.5)
        row = await find_execution(instance.database, execution_id)
        if row["status"] in until or waited >= seconds or instance.stopping.is_set():
            return row


async def _shown(instance: Instance, row: Row, include_data: bool) -> Json:
    return await replayed(instance.log, instance.catalog, row["id"]) if include_data else described(row)
