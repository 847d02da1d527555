"""Manual Trigger: where an execution that is started by hand begins."""

from engine.context.node_type import NodeType


class ManualTrigger(NodeType):
    TYPE = "n8n-nodes-base.manualTrigger"
    VERSIONS = (1,)


NODE_TYPES = [ManualTrigger()]
