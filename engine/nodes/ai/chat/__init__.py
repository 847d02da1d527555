from collections.abc import Iterable

from engine.context.node_type import versions
from engine.context.triggers.called import CalledTrigger
from engine.inbound.paths import served_path
from engine.inbound.receiver import Receiver
from engine.inbound.triggers import Route, WebhookTrigger
from engine.model.conversion import as_text
from engine.model.errors import NodeError
from engine.model.parameters import Parameters
from engine.model.values import Outputs, fields_of
from engine.model.workflow import Node, Workflow
from engine.nodes.ai.chat.parameters import ChatParameters
from engine.nodes.ai.chat.receiver import ChatReceiver


class ChatTrigger(WebhookTrigger[ChatParameters], CalledTrigger[ChatParameters]):
    """Starts an execution for each message of a chat. Its item holds the `chatInput`, the `sessionId` and any files."""

    TYPE = "@n8n/n8n-nodes-langchain.chatTrigger"
    TITLE = "Chat Trigger"
    VERSIONS = versions(ChatParameters, 1, 1.1, 1.2, 1.3, 1.4, 1.5)
    CREDENTIALS = ("httpBasicAuth",)

    def problems(self, node: Node, workflow: Workflow) -> Iterable[NodeError]:
        self.routes(node)
        self.receiver(node, workflow)
        return ()

    def routes(self, node: Node) -> list[Route]:
        parameters = self.parameters(node)
        if not (parameters.public and node.webhook_id):  # it is given one when it is saved
            return []
        path = served_path("", node.webhook_id) + "/chat"
        return [Route("POST", path), *[Route("GET", path)] * (parameters.mode == "hostedChat")]

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return ChatReceiver(node, workflow, self.parameters(node))


class ManualChatTrigger(WebhookTrigger[Parameters], CalledTrigger[Parameters]):
    """Begins an execution that is started by hand, with a message. It is a Chat Trigger that is not public."""

    TYPE = "@n8n/n8n-nodes-langchain.manualChatTrigger"
    TITLE = "Manual Chat Trigger"
    VERSIONS = versions(Parameters, 1, 1.1)

    def routes(self, node: Node) -> list[Route]:
        return []

    def receiver(self, node: Node, workflow: Workflow) -> Receiver:
        return ChatReceiver(node, workflow, ChatParameters({}), "input" if node.type_version == 1 else "chatInput")


def session_of(trigger: Node, outputs: Outputs) -> str:
    """The session in which an execution must wait for its turn, if any."""
    if trigger.type not in (ChatTrigger.TYPE, ManualChatTrigger.TYPE) or not (outputs and outputs[0]):
        return ""
    message = fields_of(outputs[0][0])
    return "" if message.get("action") == "loadPreviousSession" else as_text(message.get("sessionId"))


NODE_TYPES = [ChatTrigger(), ManualChatTrigger()]
