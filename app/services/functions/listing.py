"""The published functions, as node types."""

from collections.abc import Mapping, Sequence

from app.services.workflows.catalog import Catalog
from engine.context.node_type import NodeType
from engine.model.parameters import Parameters
from engine.nodes.remote.function import FunctionBody, function_in
from engine.nodes.remote.function_call import described_by
from scheduler.database import Database


async def function_types(database: Database, catalog: Catalog) -> Mapping[str, Sequence[NodeType[Parameters]]]:
    rows = await database.fetch("workflows.published_with_node_type", FunctionBody.TYPE)
    functions = [function_in(await catalog.version(str(row["version_id"]))) for row in rows]
    return {each.TYPE: [each] for each in map(described_by, filter(None, functions))}
