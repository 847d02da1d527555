"""No Operation: passes its input on."""

from engine.context.node_type import NodeType


class NoOp(NodeType):
    TYPE = "n8n-nodes-base.noOp"
    VERSIONS = (1,)


NODE_TYPES = [NoOp()]
