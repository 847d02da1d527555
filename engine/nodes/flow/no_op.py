from engine.context.node_type import NodeType, versions
from engine.model.parameters import Parameters


class NoOp(NodeType[Parameters]):
    """Passes its input on."""

    TYPE = "n8n-nodes-base.noOp"
    TITLE = "No Operation"
    VERSIONS = versions(Parameters, 1)


NODE_TYPES = [NoOp()]
