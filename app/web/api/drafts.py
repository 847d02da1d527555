"""/api/v1/workflows/{id}/run and /test: trying a draft."""

from typing import Annotated

from litestar import Controller, post
from litestar.di import NamedDependency
from litestar.params import JSONBody
from pydantic import Field
from typing_extensions import TypedDict

from app.platform.fields import Input, TimeText, UuidText, doc, expecting
from app.platform.settings import Settings
from app.services.drafts.arming import arm
from app.services.drafts.manual import ManualOptions, draft_of, start_manual
from app.services.executions.executor import Executor
from app.services.workflows.catalog import Catalog
from app.web.parameters import WorkflowId
from engine.model.values import Json
from scheduler.clock import DatabaseClock, format_instant
from scheduler.database import Database
from scheduler.log import Log


class DraftOptions(Input):
    trigger: Annotated[str | None, doc("The node to begin at. Without it, the Manual or the only trigger.")] = None
    pin_data: Annotated[dict[str, Json] | None, doc("Replaces the draft's pinned items. {} switches pins off.")] = None
    until: Annotated[str | None, doc("Runs only this node and those that lead to it.")] = None


class ManualRun(DraftOptions):
    input: Annotated[Json, doc("A Webhook's body, a form's values, or any other trigger's item or items.")] = None
    reuse: Annotated[
        Annotated[str, Field(pattern="^[0-9]{1,18}$")] | Annotated[int, Field(ge=0, lt=10**18)] | None,
        expecting("an execution's id"),
        doc("An execution of this workflow, from which to take unchanged results."),
    ] = None


class StartedRun(TypedDict):
    executionId: Annotated[str, doc("The new execution.")]
    workflowVersionId: Annotated[UuidText, doc("The version of the draft that it runs.")]


class Address(TypedDict):
    method: Annotated[str, doc("The HTTP method to call it with.")]
    url: Annotated[str, doc("The URL to call.")]


class ArmedTest(TypedDict):
    executionId: Annotated[str, doc("The execution that the call will start.")]
    expiresAt: Annotated[TimeText, doc("When the addresses stop taking the call.")]
    addresses: Annotated[list[Address], doc("Where the call is taken.")]


class Drafts(Controller):
    path = "/workflows/{workflow_id:str}"

    @post("/run", status_code=202)
    async def run(
        self,
        log: NamedDependency[Log],
        catalog: NamedDependency[Catalog],
        executor: NamedDependency[Executor],
        clock: NamedDependency[DatabaseClock],
        settings: NamedDependency[Settings],
        workflow_id: WorkflowId,
        data: JSONBody[ManualRun],
    ) -> StartedRun:
        """Start a manual execution of the draft."""
        reuse = None if data.reuse is None else int(data.reuse)
        options = ManualOptions(data.trigger, data.input, data.pin_data, data.until, reuse)
        execution_id, version_id = await start_manual(
            log, catalog, executor, workflow_id, options, clock.datetime(), settings.timezone
        )
        return {"executionId": execution_id, "workflowVersionId": version_id}

    @post("/test", status_code=200, also_answers=[409])
    async def test(
        self,
        database: NamedDependency[Database],
        catalog: NamedDependency[Catalog],
        executor: NamedDependency[Executor],
        settings: NamedDependency[Settings],
        workflow_id: WorkflowId,
        data: JSONBody[DraftOptions],
    ) -> ArmedTest:
        """Let the draft take one test call."""
        draft = await draft_of(database, catalog, workflow_id)
        armed = await arm(database, executor.ids, draft, ManualOptions(data.trigger, None, data.pin_data, data.until))
        return {
            "executionId": armed.execution_id,
            "expiresAt": format_instant(armed.expires_at),
            "addresses": [{"method": method, "url": settings.public_url + path} for method, path in armed.routes],
        }
