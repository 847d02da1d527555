from engine.context.node_type import Trigger, versions
from engine.model.parameters import Parameters


class ManualTrigger(Trigger[Parameters]):
    """Begins an execution that is started by hand, with the items that it is given."""

    TYPE = "n8n-nodes-base.manualTrigger"
    TITLE = "Manual Trigger"
    VERSIONS = versions(Parameters, 1)


NODE_TYPES = [ManualTrigger()]
