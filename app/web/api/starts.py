"""Starting a published workflow or function, and awaiting its result."""

from typing import Annotated

from litestar import Controller, get, post
from litestar.di import NamedDependency
from litestar.params import JSONBody
from pydantic import Field
from typing_extensions import TypedDict

from app.platform.errors import BadInput
from app.platform.fields import Input, KeyText, Time, doc, expecting
from app.services.access import Permission, key_in_use
from app.services.executions.callbacks import Callback
from app.services.executions.dedup import key_in
from app.services.executions.results import Endings, Result, result_of
from app.services.executions.starting import Start, Starter
from app.services.queries.executions import find_execution
from app.services.schedules.references import check_credential
from app.services.workflows.catalog import Catalog
from app.web.api.codec import Answer, Query
from app.web.parameters import AnyRequest, ExecutionId, WorkflowId
from engine.history.events import CallbackRequested
from engine.model.values import Json
from scheduler.database import Database
from scheduler.log import Log

_LONGEST_WAIT = 300


class StartRequest(Input):
    input: Annotated[Json, doc("A function's input, or a workflow's item or list of items.")] = None
    key: Annotated[KeyText, doc("The workflow starts once for each key. Idempotency-Key does the same.")] = ""
    at: Annotated[Time | None, doc("When to start, if not now, as in 2030-01-31T09:00:00Z.")] = None
    callback: Annotated[Callback | None, doc("Asks for a signed call when the execution ends.")] = None


class StartedExecution(TypedDict):
    executionId: Annotated[str, doc("The execution.")]
    isNew: Annotated[bool, doc("False if the key had started it before. This request then changed nothing.")]


class ResultQuery(Input):
    wait: Annotated[
        float,
        Field(ge=0, le=_LONGEST_WAIT),
        expecting(f"a number of seconds from 0 to {_LONGEST_WAIT}"),
        doc("For how many seconds to wait for its end."),
    ] = 0


class Starts(Controller):
    @post("/workflows/{workflow_id:str}/executions", status_code=202, also_answers=[409])
    async def start(
        self,
        request: AnyRequest,
        database: NamedDependency[Database],
        starter: NamedDependency[Starter],
        workflow_id: WorkflowId,
        data: JSONBody[StartRequest],
    ) -> StartedExecution:
        """Start the published version of a workflow or a function, now or later."""
        keys = {data.key, key_in(request.headers)} - {""}
        if len(keys) > 1:
            raise BadInput("key: differs from the header Idempotency-Key; give only one of them")
        callback = None
        if data.callback:
            if (key := key_in_use.get()).workflows is not None:  # the credential and the URL lie outside its workflows
                key.require(Permission.PUBLISH, "a callback with a limited key")
            callback = CallbackRequested(data.callback.url, signer := data.callback.signing_credential_id)
            await check_credential(database, "signingCredentialId", signer, "callback.signingCredentialId")
        started = await starter.start(Start(workflow_id, data.input, "api", "".join(keys), data.at, callback))
        return {"executionId": started.execution_id, "isNew": started.is_new}

    @get("/executions/{execution_id:int}/result", also_answers=[202, 409, 429])
    async def result(
        self,
        log: NamedDependency[Log],
        catalog: NamedDependency[Catalog],
        endings: NamedDependency[Endings],
        execution_id: ExecutionId,
        params: Query[ResultQuery],
    ) -> Answer[Result]:
        """Read or await an execution's result. The answer is 202 if it has not ended."""
        row = await find_execution(log.database, execution_id)
        if params.wait and not row["stopped_at"]:
            await endings.wait(str(execution_id), row["workflow_id"], params.wait)
            row = await find_execution(log.database, execution_id)
        return Answer(await result_of(log, catalog, row), status_code=200 if row["stopped_at"] else 202)
