"""/api/v1/workflows, in n8n's shapes."""

import json
from typing import Annotated, TypeAlias
from uuid import UUID

from litestar import Controller, delete, get, post, put
from litestar.params import FromPath, FromQuery, PathParameter, QueryParameter
from pydantic import AwareDatetime, Field, TypeAdapter

from app.platform.errors import BadInput, NotFound
from app.server.instance import Instance
from app.services.actions.canceling import delete_workflow
from app.services.workflows import listing
from app.services.workflows.editing import new_workflow_id
from app.services.workflows.listing import WORKFLOW_ID
from app.services.workflows.merging import updated
from app.web.api.parameters import refuse_unapplied_parameters
from app.web.api.wire import Answer, AnyRequest, Limit, ThisInstance, answer, page, read_cursor, read_object, timestamp
from engine.model.values import Json
from scheduler.database import Row

_ID = f"^{WORKFLOW_ID.pattern}$"
WorkflowId: TypeAlias = Annotated[str, PathParameter(pattern=_ID)]
_WithoutPins: TypeAlias = Annotated[bool, QueryParameter(name="excludePinnedData")]

_WORKFLOW_CURSOR: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(pattern=_ID)])
_VERSION_CURSOR = TypeAdapter(tuple[AwareDatetime, UUID])


class Workflows(Controller):
    path = "/workflows"

    @get(guards=[refuse_unapplied_parameters])
    async def index(
        self,
        instance: ThisInstance,
        name: Annotated[str | None, QueryParameter(pattern=r"^[^\x00]*$")] = None,
        active: FromQuery[bool | None] = None,
        without_pins: _WithoutPins = False,
        offset: Annotated[int, QueryParameter(ge=0, le=2**31 - 1)] = 0,
        limit: Limit = 100,
        cursor: FromQuery[str | None] = None,
    ) -> Answer:
        """A cursor has the offset behind it, so a client may go on sending both."""
        after = read_cursor(cursor, _WORKFLOW_CURSOR) or ""
        rows = await listing.search(
            instance.database, after=after, name=name, published=active, offset=0 if after else offset, limit=limit + 1
        )
        return page(rows, limit, lambda row: row["id"], [_shown(row, without_pins) for row in rows[:limit]])

    @post()
    async def create(self, instance: ThisInstance, request: AnyRequest) -> Answer:
        workflow_id, document = new_workflow_id(), await read_object(request)
        async with instance.editor.edit() as edit:
            await edit.save(workflow_id, document)
        return await _show(instance, workflow_id)

    @get("/{workflow_id:str}")
    async def show(self, instance: ThisInstance, workflow_id: WorkflowId, without_pins: _WithoutPins = False) -> Answer:
        return answer(_shown(await listing.find(instance.database, workflow_id), without_pins))

    @put("/{workflow_id:str}")
    async def update(
        self,
        instance: ThisInstance,
        request: AnyRequest,
        workflow_id: WorkflowId,
        republish: Annotated[bool, QueryParameter(name="publishIfActive")] = True,
    ) -> Answer:
        document = await read_object(request)
        async with instance.editor.edit() as edit:
            workflow = await edit.lock(workflow_id)
            draft = json.loads((await listing.find(edit.transaction.session, workflow_id))["draft"])
            await edit.save(workflow_id, updated(draft, document))
            if republish and workflow["published_version_id"]:
                await edit.publish(workflow_id)
        return await _show(instance, workflow_id)

    @delete("/{workflow_id:str}", status_code=200)
    async def remove(self, instance: ThisInstance, workflow_id: WorkflowId) -> Answer:
        shown = await _show(instance, workflow_id)
        await delete_workflow(instance.log, instance.editor, instance.executor, workflow_id)
        return shown

    @post(["/{workflow_id:str}/publish", "/{workflow_id:str}/activate"])
    async def publish(self, instance: ThisInstance, request: AnyRequest, workflow_id: WorkflowId) -> Answer:
        chosen = (await read_object(request)).get("versionId")
        try:
            version_id = None if chosen is None else UUID(str(chosen))
        except ValueError:
            raise BadInput("versionId: must be a UUID") from None
        async with instance.editor.edit() as edit:
            await edit.publish(workflow_id, version_id)
        return await _show(instance, workflow_id)

    @post(["/{workflow_id:str}/unpublish", "/{workflow_id:str}/deactivate"])
    async def unpublish(self, instance: ThisInstance, workflow_id: WorkflowId) -> Answer:
        async with instance.editor.edit() as edit:
            await edit.unpublish(workflow_id)
        return await _show(instance, workflow_id)

    @post("/{workflow_id:str}/pause")
    async def pause(self, instance: ThisInstance, workflow_id: WorkflowId) -> Answer:
        async with instance.editor.edit() as edit:
            await edit.set_paused(workflow_id, True)
        return await _show(instance, workflow_id)

    @post("/{workflow_id:str}/resume")
    async def resume(self, instance: ThisInstance, workflow_id: WorkflowId) -> Answer:
        async with instance.editor.edit() as edit:
            await edit.set_paused(workflow_id, False)
        return await _show(instance, workflow_id)

    @get("/{workflow_id:str}/versions", guards=[refuse_unapplied_parameters])
    async def versions(
        self, instance: ThisInstance, workflow_id: WorkflowId, limit: Limit = 100, cursor: FromQuery[str | None] = None
    ) -> Answer:
        await listing.find(instance.database, workflow_id)
        before = read_cursor(cursor, _VERSION_CURSOR) or (None, None)
        rows = await instance.database.fetch("workflows.versions", workflow_id, *before, limit + 1)
        data = [
            {"versionId": str(row["id"]), "workflowId": workflow_id, "createdAt": timestamp(row["created_at"])}
            for row in rows[:limit]
        ]
        return page(rows, limit, lambda row: (row["created_at"], str(row["id"])), data)

    @get(["/{workflow_id:str}/{version_id:uuid}", "/{workflow_id:str}/versions/{version_id:uuid}"])
    async def version(self, instance: ThisInstance, workflow_id: WorkflowId, version_id: FromPath[UUID]) -> Answer:
        await listing.find(instance.database, workflow_id)
        row = await instance.database.fetchrow("workflows.version", version_id)
        if row is None or row["workflow_id"] != workflow_id:
            raise NotFound(f"workflow {workflow_id} has no version {version_id}")
        return answer(_shown_version(workflow_id, version_id, row["document"], timestamp(row["created_at"])))


async def _show(instance: Instance, workflow_id: str) -> Answer:
    return answer(_shown(await listing.find(instance.database, workflow_id)))


def _shown(row: Row, without_pins: bool = False) -> Json:
    published = row["published_version_id"]
    shown = {
        "id": row["id"],
        "connections": {},
        "settings": {},
        "staticData": None,
        "tags": [],
        **json.loads(row["draft"]),
        "active": published is not None,
        "paused": row["paused"],
        "isArchived": False,
        "createdAt": timestamp(row["created_at"]),
        "updatedAt": timestamp(row["updated_at"]),
        "versionId": str(row["draft_version_id"]),
        "activeVersionId": published and str(published),
        "activeVersion": published
        and _shown_version(row["id"], published, row["published"], timestamp(row["published_created_at"])),
    }
    if without_pins:
        shown.pop("pinData", None)
        (shown["activeVersion"] or {}).pop("pinData", None)
    return shown


def _shown_version(workflow_id: str, version_id: UUID, document: str, created_at: str | None) -> Json:
    return {**json.loads(document), "versionId": str(version_id), "workflowId": workflow_id, "createdAt": created_at}
