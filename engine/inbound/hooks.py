"""Triggers that leave a hook with a third party, which then calls their webhook."""

from abc import ABC, abstractmethod

from engine.context.node_type import Declared
from engine.context.triggers.context import TriggerContext, digest_of
from engine.inbound.triggers import WebhookTrigger
from engine.model.credentials import Reference
from engine.model.values import Json
from engine.model.workflow import Node


class HookTrigger(WebhookTrigger[Declared], ABC):
    """Either call may be repeated after a crash, so each first looks at what is there. Both raise NodeError."""

    @abstractmethod
    def place(self, node: Node) -> Json:
        """Where the hook is left. While that stays the same, a new version changes the hook and does not replace it."""

    @abstractmethod
    async def register(self, context: TriggerContext, url: str, secret: str) -> None:
        """Sees to it that one hook calls `url`, as the node describes it and signed with `secret`."""

    @abstractmethod
    async def unregister(self, context: TriggerContext, url: str) -> None:
        """Sees to it that no hook calls `url`."""


def secret_of(workflow_id: str, node: Node) -> Reference:
    """The host generates it and keeps it as a credential, so it is encrypted and follows a change of the key."""
    return Reference("crypto", id=f"hook{digest_of(workflow_id, node.key)}", name="")
