"""Lets a draft take one call at its test address."""

from datetime import datetime
from typing import NamedTuple

from app.platform.errors import BadInput, Conflict
from app.services.drafts.manual import Draft, ManualOptions, check_runnable, trial_of
from app.services.executions.ids import ExecutionIds
from engine.history.derived import FORM_PATH, MCP_PATH
from engine.inbound.hooks import HookTrigger
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.values import dump_json
from engine.nodes.registry import nodes_of_kind
from scheduler.database import Database

TEST_PATH = "/webhook-test/"
FORM_TEST_PATH = "/form-test/"
MCP_TEST_PATH = "/mcp-test/"
TEST_SECONDS = 120


class Armed(NamedTuple):
    execution_id: str  # of the execution that the call will start
    expires_at: datetime
    routes: list[Route]  # with their whole paths


async def arm(database: Database, ids: ExecutionIds, draft: Draft, options: ManualOptions) -> Armed:
    """Replaces the workflow's earlier test. A trigger's pin gives way to the call."""
    workflow, trial = draft.workflow, trial_of(draft, options)
    triggers = nodes_of_kind(workflow.up_to(trial["until"]), WebhookTrigger)
    routes: list[tuple[Route, str]] = []
    for node, trigger in triggers:
        if options.trigger in (None, node.name) and (not isinstance(trigger, HookTrigger) or trigger.TAKES_TEST_CALLS):
            trial["pinned"].pop(node.name, None)
            check_runnable(workflow, node, trial)
            routes += ((route, node.name) for route in trigger.routes(node))
    if not routes:
        named = f" named {dump_json(options.trigger)}" if options.trigger else ""
        raise BadInput(f"the draft has no trigger{named} that takes a test call")

    execution_id = await ids.next()
    async with database.transaction() as session:
        await session.execute("test_routes.lock")
        await session.execute("test_routes.free", workflow.id)
        for route, name in routes:
            place = route.path, route.method, workflow.id, workflow.version_id, name
            (holder,) = await session.fetch(
                "test_routes.take", *place, int(execution_id), TEST_SECONDS, dump_json(trial)
            )
            if (holder["workflow_id"], holder["node"]) != (workflow.id, name):
                other = f'node "{holder["node"]}" of workflow {holder["workflow_id"]}'
                raise Conflict(f'node "{name}": {other} is being tested at {route.method} {_whole(route).path}')
    return Armed(execution_id, holder["expires_at"], [_whole(route) for route, _ in routes])


def _whole(route: Route) -> Route:
    spaces = {FORM_PATH: FORM_TEST_PATH, MCP_PATH: MCP_TEST_PATH, "": TEST_PATH}
    space = next(filter(route.path.startswith, spaces))
    return route._replace(path=spaces[space] + route.path.removeprefix(space))
