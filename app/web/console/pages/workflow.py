"""One workflow: its graph, its nodes' parameters and its versions, and what publishes and runs it."""

import json
from uuid import UUID

from litestar import get, post
from litestar.di import NamedDependency

from app.platform.errors import BadInput, Conflict, NotFound
from app.platform.fields import shown
from app.services.deploying.diffs import diff
from app.services.drafts.manual import ManualOptions, start_manual
from app.services.executions.executor import Executor
from app.services.executions.starting import Start, Starter
from app.services.workflows import listing
from app.services.workflows.catalog import Catalog
from app.services.workflows.editing import Editor
from app.services.workflows.entry import triggers_of
from app.web.console.context import Context, Page, PageContext
from app.web.console.views import graph
from app.web.console.views.payloads import pane
from app.web.parameters import WorkflowId
from engine.model.values import Json
from engine.threads import compute
from scheduler.database import Database, Row
from scheduler.log import Log

_VERSIONS = 20
_CHANGED_LINES = 500
_LARGEST_FORM = 2**20


@get("/workflows/{workflow_id:str}")
async def show(
    context: Context, database: NamedDependency[Database], catalog: NamedDependency[Catalog], workflow_id: WorkflowId
) -> Page:
    """It names a node by its position, since a browser would change the line breaks in a name."""
    row = await listing.find(database, workflow_id)
    version = await _version(database, workflow_id, _uuid(context, "version") or row["draft_version_id"])
    workflow = await catalog.version(str(version["id"]))
    nodes = list(workflow.nodes.values())
    chosen = nodes[context.number("node", 0, most=len(nodes) - 1)] if nodes else None
    against = _uuid(context, "against") or await _predecessor(database, version)
    base = against and await _version(database, workflow_id, against)
    changes = await compute(_changes, (base, version)) if base and context.sees_data else []
    last = await _version(database, workflow_id, before) if (before := _uuid(context, "before")) else None
    versions = await _older_than(database, workflow_id, last, _VERSIONS + 1)
    return context.render(
        "workflow.html",
        row=row,
        version=version,
        workflow=workflow,
        graph=graph.laid_out(workflow) if nodes else None,
        chosen=chosen,
        parameters=pane("Parameters", chosen.parameters) if chosen and context.sees_data else None,
        triggers=triggers_of(workflow),
        base=base,
        changes=changes[:_CHANGED_LINES],
        changes_left_out=max(len(changes) - _CHANGED_LINES, 0),
        versions=versions[:_VERSIONS],
        more=len(versions) > _VERSIONS and context.here(before=versions[_VERSIONS - 1]["id"]),
    )


@post("/workflows/{workflow_id:str}/publish")
async def publish(context: Context, editor: NamedDependency[Editor], workflow_id: WorkflowId) -> Page:
    """The form names the version that its page showed, since the draft may have changed."""
    async with editor.edit() as edit:
        await edit.publish(workflow_id, _uuid(context, "version"))
    return context.done(f"/workflows/{workflow_id}", "The version is published.")


@post("/workflows/{workflow_id:str}/rollback")
async def roll_back(context: Context, editor: NamedDependency[Editor], workflow_id: WorkflowId) -> Page:
    """The form names the version to leave, or two people who press it at once would go back two."""
    async with editor.edit() as edit:
        if (await edit.lock(workflow_id))["published_version_id"] != _uuid(context, "version"):
            raise Conflict("Nothing was rolled back, since the published version has just changed. Look at it again.")
        await edit.roll_back(workflow_id)
    return context.done(f"/workflows/{workflow_id}", "The version before is published again. The draft is unchanged.")


@post("/workflows/{workflow_id:str}/unpublish")
async def unpublish(context: Context, editor: NamedDependency[Editor], workflow_id: WorkflowId) -> Page:
    async with editor.edit() as edit:
        await edit.unpublish(workflow_id)
    return context.done(f"/workflows/{workflow_id}", "The workflow is unpublished, so its triggers start nothing.")


@post("/workflows/{workflow_id:str}/run", request_max_body_size=_LARGEST_FORM)
async def run_draft(
    context: Context,
    log: NamedDependency[Log],
    catalog: NamedDependency[Catalog],
    executor: NamedDependency[Executor],
    workflow_id: WorkflowId,
) -> Page:
    options = ManualOptions(context.text("trigger") or None, context.json("input"))
    execution_id, _ = await start_manual(log, catalog, executor, workflow_id, options, context.now, context.timezone)
    return context.done(f"/executions/{execution_id}", "The draft has started.")


@post("/workflows/{workflow_id:str}/executions", request_max_body_size=_LARGEST_FORM)
async def start(context: Context, starter: NamedDependency[Starter], workflow_id: WorkflowId) -> Page:
    started = await starter.start(Start(workflow_id, context.json("given"), "api", "", None))
    return context.done(f"/executions/{started.execution_id}", "The published version has started.")


def _uuid(context: PageContext, name: str) -> UUID | None:
    try:
        return UUID(text) if (text := context.text(name)) else None
    except ValueError:
        raise BadInput(f"{name}: must be the id of a version, not {shown(context.text(name))}") from None


async def _version(database: Database, workflow_id: str, version_id: UUID) -> Row:
    row = await database.fetchrow("workflows.version", version_id)
    if row is None or row["workflow_id"] != workflow_id:
        raise NotFound(f"workflow {workflow_id} has no version {version_id}")
    return row


async def _older_than(database: Database, workflow_id: str, version: Row | None, limit: int) -> list[Row]:
    place = (version["created_at"], version["id"]) if version else (None, None)
    return await database.fetch("workflows.versions", workflow_id, *place, limit)


async def _predecessor(database: Database, version: Row) -> UUID | None:
    return next((row["id"] for row in await _older_than(database, version["workflow_id"], version, 1)), None)


def _changes(versions: tuple[Row, Row]) -> list[str]:
    documents: list[Json] = [json.loads(each["document"]) for each in versions]
    return diff(*documents)


ROUTES = [show, publish, roll_back, unpublish, run_draft, start]
