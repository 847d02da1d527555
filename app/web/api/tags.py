"""/api/v1/tags, and the tags of a workflow."""

from typing import Annotated, TypeAlias

from litestar import Controller, delete, get, post, put
from litestar.di import NamedDependency
from litestar.params import JSONBody, PathParameter
from pydantic import RootModel

from app.platform.fields import Input, StorableText, doc
from app.services.workflows import listing, tags
from app.services.workflows.editing import Editor
from app.services.workflows.tags import NewTag, Tag
from app.web.api.codec import DescribedBy, Query
from app.web.api.paging import Page, Paging
from app.web.parameters import WorkflowId
from engine.model.values import Json
from scheduler.database import Database

_Database: TypeAlias = NamedDependency[Database]
_Id: TypeAlias = Annotated[str, PathParameter(pattern="^[A-Za-z0-9_-]{1,64}$", description="The tag's id.")]


class TagReference(Input, extra="ignore"):
    id: Annotated[StorableText, doc("The tag's id.")]


class TagReferences(RootModel[list[TagReference]]):
    """All the tags that the workflow is to have."""


_References: TypeAlias = Annotated[JSONBody[list[Json]], DescribedBy(TagReferences)]


class Tags(Controller):
    @get("/tags")
    async def index(self, database: _Database, params: Query[Paging]) -> Page[Tag]:
        """List tags, by name."""
        rows = await database.fetch("tags.list", params.after, params.limit + 1)
        return params.page(rows, lambda row: row["name"], tags.described)

    @post("/tags", also_answers=[409])
    async def create(self, database: _Database, data: JSONBody[NewTag]) -> Tag:
        """Create a tag."""
        return await tags.save(database, data)

    @get("/tags/{tag_id:str}")
    async def show(self, database: _Database, tag_id: _Id) -> Tag:
        """Read a tag."""
        return await tags.find(database, tag_id)

    @put("/tags/{tag_id:str}", also_answers=[409])
    async def rename(self, database: _Database, tag_id: _Id, data: JSONBody[NewTag]) -> Tag:
        """Rename a tag."""
        return await tags.save(database, data, tag_id)

    @delete("/tags/{tag_id:str}", status_code=200)
    async def remove(self, database: _Database, tag_id: _Id) -> Tag:
        """Delete a tag, and take it off every workflow."""
        return await tags.delete(database, tag_id)

    @get("/workflows/{workflow_id:str}/tags")
    async def of_workflow(self, database: _Database, workflow_id: WorkflowId) -> list[Tag]:
        """List a workflow's tags."""
        return [tags.described(each) for each in (await listing.find(database, workflow_id))["tags"]]

    @put("/workflows/{workflow_id:str}/tags")
    async def assign(self, editor: NamedDependency[Editor], workflow_id: WorkflowId, data: _References) -> list[Tag]:
        """Replace a workflow's tags. This makes no new version."""
        ids = {TagReference.read(each, f"[{index}]").id for index, each in enumerate(data)}
        async with editor.edit() as edit:
            await edit.lock(workflow_id)
            await tags.assign(session := edit.transaction.session, workflow_id, ids)
            return [tags.described(each) for each in (await listing.find(session, workflow_id))["tags"]]
