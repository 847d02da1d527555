"""/api/v1/node-types."""

import asyncio
from typing import Annotated, TypeAlias

from litestar import Controller, get
from litestar.di import NamedDependency
from litestar.params import PathParameter
from typing_extensions import TypedDict

from app.platform.fields import doc
from app.services.functions.listing import function_types
from app.services.node_types.descriptions import NodeTypeDescription, describe_all, find
from app.services.node_types.packaged import in_full, with_packaged
from app.services.workflows.catalog import Catalog
from engine.nodes.registry import node_types
from scheduler.database import Database

_Type: TypeAlias = Annotated[str, PathParameter(description="Such as n8n-nodes-base.slack, or just slack.")]


class NodeTypeList(TypedDict):
    data: Annotated[list[NodeTypeDescription], doc("All of them, by title.")]


class NodeTypes(Controller):
    path = "/node-types"

    @get()
    async def index(self, database: NamedDependency[Database], catalog: NamedDependency[Catalog]) -> NodeTypeList:
        """List the node types. They include Python functions, and those of this instance's packages."""
        return {"data": await _described(database, catalog)}

    @get("/{type_name:path}")
    async def show(
        self, database: NamedDependency[Database], catalog: NamedDependency[Catalog], type_name: _Type
    ) -> NodeTypeDescription:
        """Read a node type, with its parameters."""
        return await asyncio.to_thread(in_full, find(await _described(database, catalog), type_name.removeprefix("/")))


async def _described(database: Database, catalog: Catalog) -> list[NodeTypeDescription]:
    own = describe_all({**node_types(), **await function_types(database, catalog)})
    return await asyncio.to_thread(with_packaged, own)
