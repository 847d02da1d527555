"""/api/v1/node-types."""

from typing import Annotated

from litestar import Controller, get
from typing_extensions import TypedDict

from app.platform.fields import doc
from app.services.node_types.descriptions import NodeTypeDescription, describe_all
from engine.nodes.registry import node_types


class NodeTypeList(TypedDict):
    data: Annotated[list[NodeTypeDescription], doc("All of them, by title.")]


class NodeTypes(Controller):
    path = "/node-types"

    @get()
    async def index(self) -> NodeTypeList:
        """List the node types that workflows can use, with their parameters."""
        return {"data": describe_all(node_types())}
