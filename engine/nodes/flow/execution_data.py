"""Execution Data: labels the execution, and passes its items on."""

from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType
from engine.context.parameters import rows
from engine.model.values import Outputs, passed_on


class ExecutionData(NodeType):
    TYPE = "n8n-nodes-base.executionData"
    VERSIONS = (1, 1.1)

    async def execute(self, context: NodeContext) -> Outputs:
        resolved = await context.resolve(rows(context.node.parameters, "dataToSave", "values"))
        for index in range(len(context.items)):
            for pair in resolved[index]:
                context.labels.set(pair.get("key"), pair.get("value", ""))
        return [passed_on(context.items)]


NODE_TYPES = [ExecutionData()]
