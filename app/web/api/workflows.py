"""/api/v1/workflows."""

import json
from typing import Annotated, TypeAlias
from uuid import UUID

from litestar import Controller, delete, get, post, put
from litestar.di import NamedDependency
from litestar.params import JSONBody, PathParameter
from pydantic import AwareDatetime, BeforeValidator, TypeAdapter

from app.platform.errors import NotFound
from app.platform.fields import Between, Input, StorableText, doc, expecting
from app.services.actions.canceling import delete_workflow
from app.services.executions.executor import Executor
from app.services.workflows import listing
from app.services.workflows.editing import Editor, new_workflow_id
from app.services.workflows.merging import updated
from app.web.api import workflow_shapes as shapes
from app.web.api.codec import DescribedBy, Query
from app.web.api.paging import Page, Paging
from app.web.api.workflow_shapes import Workflow, shown_workflow
from app.web.parameters import WorkflowId
from engine.model.values import Json
from scheduler.database import Database
from scheduler.log import Log

_Database: TypeAlias = NamedDependency[Database]
_Editor: TypeAlias = NamedDependency[Editor]
_Export: TypeAlias = Annotated[JSONBody[dict[str, Json]], DescribedBy(shapes.WorkflowExport)]
_VersionId: TypeAlias = Annotated[UUID, PathParameter(description="The version's id.")]

_VERSION_POSITION = TypeAdapter(tuple[AwareDatetime, UUID])


class WorkflowQuery(Input, extra="ignore"):
    exclude_pinned_data: Annotated[bool, doc("Leaves out pinData.")] = False


class WorkflowsQuery(Paging, WorkflowQuery, extra="forbid"):
    name: Annotated[StorableText | None, doc("Only those with this in their name.")] = None
    active: Annotated[bool | None, doc("Only those that are published, or only those that are not.")] = None
    tags: Annotated[StorableText, doc("Only those that have all these tags, with commas between their names.")] = ""
    offset: Annotated[int, Between(0, 2**31 - 1), doc("Passes over this many before the first page.")] = 0


class UpdateQuery(Input, extra="ignore"):
    publish_if_active: Annotated[bool, doc("Whether a published workflow is published again.")] = True


class Publication(Input, extra="ignore"):
    version_id: Annotated[
        UUID | None,
        BeforeValidator(lambda given: UUID(str(given))),
        expecting("a UUID"),
        doc("The version to publish. Without it, the draft."),
    ] = None


class Workflows(Controller):
    path = "/workflows"

    @get()
    async def index(self, database: _Database, params: Query[WorkflowsQuery]) -> Page[Workflow]:
        """List workflows."""
        offset = 0 if params.after else params.offset  # a cursor has the offset behind it, and a client may send both
        rows = await listing.search(
            database,
            after=params.after,
            name=params.name,
            published=params.active,
            tags=[name.strip() for name in params.tags.split(",") if name.strip()],
            offset=offset,
            limit=params.limit + 1,
        )
        return params.page(rows, lambda row: row["id"], lambda row: shown_workflow(row, params.exclude_pinned_data))

    @post(status_code=200)
    async def create(self, database: _Database, editor: _Editor, data: _Export) -> Workflow:
        """Create a workflow, unpublished."""
        workflow_id = new_workflow_id()
        async with editor.edit() as edit:
            await edit.save(workflow_id, data)
        return shown_workflow(await listing.find(database, workflow_id))

    @get("/{workflow_id:str}")
    async def show(self, database: _Database, workflow_id: WorkflowId, params: Query[WorkflowQuery]) -> Workflow:
        """Read a workflow's draft and its published version."""
        return shown_workflow(await listing.find(database, workflow_id), params.exclude_pinned_data)

    @put("/{workflow_id:str}", also_answers=[409])
    async def update(
        self, database: _Database, editor: _Editor, workflow_id: WorkflowId, params: Query[UpdateQuery], data: _Export
    ) -> Workflow:
        """Save a new draft. Settings that are left out stay, and null removes one."""
        async with editor.edit() as edit:
            workflow = await edit.lock(workflow_id)
            draft = json.loads((await listing.find(edit.transaction.session, workflow_id))["draft"])
            await edit.save(workflow_id, updated(draft, data))
            if params.publish_if_active and workflow["published_version_id"]:
                await edit.publish(workflow_id)
        return shown_workflow(await listing.find(database, workflow_id))

    @delete("/{workflow_id:str}", status_code=200, also_answers=[409])
    async def remove(
        self, log: NamedDependency[Log], editor: _Editor, executor: NamedDependency[Executor], workflow_id: WorkflowId
    ) -> Workflow:
        """Delete an unpublished workflow, and cancel its unfinished executions."""
        row = await listing.find(log.database, workflow_id)
        await delete_workflow(log, editor, executor, workflow_id)
        return shown_workflow(row)

    @post(["/{workflow_id:str}/publish", "/{workflow_id:str}/activate"], status_code=200, also_answers=[409])
    async def publish(
        self, database: _Database, editor: _Editor, workflow_id: WorkflowId, data: JSONBody[Publication]
    ) -> Workflow:
        """Publish the draft, or an earlier version."""
        async with editor.edit() as edit:
            await edit.publish(workflow_id, data.version_id)
        return shown_workflow(await listing.find(database, workflow_id))

    @post(["/{workflow_id:str}/unpublish", "/{workflow_id:str}/deactivate"], status_code=200, also_answers=[409])
    async def unpublish(self, database: _Database, editor: _Editor, workflow_id: WorkflowId) -> Workflow:
        """Unpublish a workflow."""
        async with editor.edit() as edit:
            await edit.unpublish(workflow_id)
        return shown_workflow(await listing.find(database, workflow_id))

    @post("/{workflow_id:str}/rollback", status_code=200, also_answers=[409])
    async def roll_back(self, database: _Database, editor: _Editor, workflow_id: WorkflowId) -> Workflow:
        """Publish the version that the published one replaced. The draft stays."""
        async with editor.edit() as edit:
            await edit.roll_back(workflow_id)
        return shown_workflow(await listing.find(database, workflow_id))

    @post("/{workflow_id:str}/archive", status_code=200, also_answers=[409])
    async def archive(self, database: _Database, editor: _Editor, workflow_id: WorkflowId) -> Workflow:
        """Unpublish a workflow and put it away. Its executions go on, and stay listed."""
        async with editor.edit() as edit:
            await edit.set_archived(workflow_id, True)
        return shown_workflow(await listing.find(database, workflow_id))

    @post("/{workflow_id:str}/unarchive", status_code=200)
    async def unarchive(self, database: _Database, editor: _Editor, workflow_id: WorkflowId) -> Workflow:
        """Bring an archived workflow back, unpublished."""
        async with editor.edit() as edit:
            await edit.set_archived(workflow_id, False)
        return shown_workflow(await listing.find(database, workflow_id))

    @post("/{workflow_id:str}/pause", status_code=200)
    async def pause(self, database: _Database, editor: _Editor, workflow_id: WorkflowId) -> Workflow:
        """Pause a workflow. Its calls are accepted, and their executions wait."""
        async with editor.edit() as edit:
            await edit.set_paused(workflow_id, True)
        return shown_workflow(await listing.find(database, workflow_id))

    @post("/{workflow_id:str}/resume", status_code=200)
    async def resume(self, database: _Database, editor: _Editor, workflow_id: WorkflowId) -> Workflow:
        """Resume a paused workflow."""
        async with editor.edit() as edit:
            await edit.set_paused(workflow_id, False)
        return shown_workflow(await listing.find(database, workflow_id))

    @get(["/{workflow_id:str}/versions", "/{workflow_id:str}/history"])
    async def versions(
        self, database: _Database, workflow_id: WorkflowId, params: Query[Paging]
    ) -> Page[shapes.HistoryEntry]:
        """List a workflow's versions, newest first."""
        await listing.find(database, workflow_id)
        before = params.position(_VERSION_POSITION) or (None, None)
        return params.page(
            await database.fetch("workflows.versions", workflow_id, *before, params.limit + 1),
            lambda row: (row["created_at"], str(row["id"])),
            shapes.history_entry,
        )

    @get(["/{workflow_id:str}/{version_id:uuid}", "/{workflow_id:str}/versions/{version_id:uuid}"])
    async def version(self, database: _Database, workflow_id: WorkflowId, version_id: _VersionId) -> shapes.Version:
        """Read one version."""
        await listing.find(database, workflow_id)
        row = await database.fetchrow("workflows.version", version_id)
        if row is None or row["workflow_id"] != workflow_id:
            raise NotFound(f"workflow {workflow_id} has no version {version_id}")
        return shapes.shown_version(workflow_id, version_id, row["created_at"], row["document"])
