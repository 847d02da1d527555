"""One execution: its graph, its timeline, and the data of the step that is chosen."""

from litestar import get

from app.platform.errors import NotFound
from app.services.actions.retry import ENDED, RETRIABLE, run_again_as
from app.services.executions.journal import execution_stream
from app.services.queries.executions import described, find_execution
from app.web.api.executions import ExecutionId
from app.web.console.views import graph, story
from app.web.console.views.payloads import payloads
from app.web.console.visit import Page, ThisVisit


@get("/executions/{execution_id:int}")
async def show(visit: ThisVisit, execution_id: ExecutionId) -> Page:
    instance, seq = visit.instance, visit.number("event", 0)
    row = await find_execution(instance.database, execution_id)
    told = await story.story(instance.database, execution_stream(execution_id), row["status"], seq)
    if told is None:
        raise NotFound(f"execution {execution_id} has no event {seq}")
    workflow = await instance.catalog.version(str(row["version_id"]))
    has_data = row["erased_at"] is None
    return visit.page(
        "execution.html",
        execution=row,
        labels=described(row)["customData"],
        workflow=workflow,
        graph=graph.laid_out(workflow),
        story=told,
        limits=story,
        payloads=await payloads(instance, told.chosen) if visit.has_full_key and has_data else None,
        retried_as=await run_again_as(instance.database, execution_id),
        has_ended=row["status"] in ENDED,
        is_retriable=row["status"] in RETRIABLE and has_data,
    )


ROUTES = [show]
