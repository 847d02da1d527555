from engine.context.node_context import NodeContext
from engine.context.node_type import NodeType, versions
from engine.model.parameters import Anything, Parameters, Rows
from engine.model.values import Outputs, passed_on


class Label(Parameters):
    key = Anything("The label's name.")
    value = Anything("The label's value.", "")


class LabelParameters(Parameters):
    IGNORED = ("operation",)

    data_to_save = Rows("The labels to set.", Label, under="values")


class ExecutionData(NodeType[LabelParameters]):
    """Gives the execution labels by which it can be found, and passes its items on."""

    TYPE = "n8n-nodes-base.executionData"
    TITLE = "Execution Data"
    VERSIONS = versions(LabelParameters, 1, 1.1)

    async def execute(self, context: NodeContext) -> Outputs:
        resolved = await self.resolve(context)
        for index in range(len(context.items)):
            for label in resolved[index].data_to_save:
                context.labels.set(label.key, label.value)
        return [passed_on(context.items)]


NODE_TYPES = [ExecutionData()]
