"""/api/v1/node-types."""

from typing import Annotated

from litestar import Controller, get
from litestar.di import NamedDependency
from typing_extensions import TypedDict

from app.platform.fields import doc
from app.services.functions.listing import function_types
from app.services.node_types.descriptions import NodeTypeDescription, describe_all
from app.services.workflows.catalog import Catalog
from engine.nodes.registry import node_types
from scheduler.database import Database


class NodeTypeList(TypedDict):
    data: Annotated[list[NodeTypeDescription], doc("All of them, by title.")]


class NodeTypes(Controller):
    path = "/node-types"

    @get()
    async def index(self, database: NamedDependency[Database], catalog: NamedDependency[Catalog]) -> NodeTypeList:
        """List the node types, with their parameters. They include Python functions."""
        return {"data": describe_all({**node_types(), **await function_types(database, catalog)})}
