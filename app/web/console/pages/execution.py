"""One execution: its graph, its timeline, and the data of the step that is chosen."""

import functools

from litestar import get
from litestar.di import NamedDependency

from app.platform.errors import NotFound
from app.services.actions.retry import ENDED, RETRIABLE, reruns_of, run_again_as
from app.services.executions.journal import execution_stream
from app.services.queries.executions import described, find_execution
from app.services.queries.turns import is_of_a_turn, tokens_in_words, turns_in
from app.services.workflows.catalog import Catalog
from app.web.console.context import Context, Page
from app.web.console.views import graph, progress
from app.web.console.views.lookups import outcomes
from app.web.console.views.payloads import panes_of_calls, payloads
from app.web.console.views.wording import on_the_clock
from app.web.parameters import ExecutionId
from scheduler.database import Database
from scheduler.log import Log


@get("/executions/{execution_id:int}")
async def show(
    context: Context,
    database: NamedDependency[Database],
    log: NamedDependency[Log],
    catalog: NamedDependency[Catalog],
    execution_id: ExecutionId,
) -> Page:
    seq = context.number("event", 0)
    row = await find_execution(database, execution_id)
    about = (await outcomes(database, [execution_id])).get(execution_id)
    status = "timedOut" if about and about["outcome"] == "timedOut" else row["status"]
    written = functools.partial(on_the_clock, now=context.now, zone=context.zone)
    found = await progress.progress_of(database, execution_stream(execution_id), status, seq, written)
    if found is None or about is None:
        raise NotFound(f"execution {execution_id} has no event {seq}")
    workflow = await catalog.version(str(row["version_id"]))
    has_data = row["erased_at"] is None
    chosen_node = workflow.nodes.get(found.chosen.facts.get("node", ""))
    turns, sees_data = turns_in(found.stretch.values()), context.sees_data and has_data
    return context.render(
        "execution.html",
        execution=row,
        about=about,
        reruns=await reruns_of(database, execution_id),
        labels=described(row)["customData"],
        workflow=workflow,
        graph=graph.laid_out(workflow),
        type_title=chosen_node and graph.look_of(chosen_node.type).title,
        progress=found,
        limits=progress,
        payloads=await payloads(log, catalog, found.chosen) if sees_data else None,
        is_of_a_turn=is_of_a_turn(found.chosen.facts),
        turns=turns,
        said=await panes_of_calls(log, [call for turn in turns for call in turn.calls]) if sees_data else None,
        tokens_in_words=tokens_in_words,
        retried_as=await run_again_as(database, execution_id),
        has_ended=row["status"] in ENDED,
        is_retriable=row["status"] in RETRIABLE and has_data,
    )


ROUTES = [show]
