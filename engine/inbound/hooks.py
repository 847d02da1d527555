"""Triggers that register a hook: a webhook at a third party, such as GitHub, which then calls them."""

from abc import ABC, abstractmethod

from engine.context.node_type import Declared
from engine.context.triggers.context import TriggerContext, short_digest
from engine.inbound.triggers import WebhookTrigger
from engine.model.credentials import Reference
from engine.model.values import Json
from engine.model.workflow import Node


class HookTrigger(WebhookTrigger[Declared], ABC):
    """Either call may be repeated after a crash, so each first looks at what is there. Both raise NodeError."""

    @abstractmethod
    def place(self, node: Node) -> Json:
        """Where the hook is registered. While that stays the same, a new version updates the hook in place."""

    @abstractmethod
    async def register(self, context: TriggerContext, url: str, secret: str) -> None:
        """Ensures that exactly one hook calls `url`, as the node describes it and signed with `secret`."""

    @abstractmethod
    async def unregister(self, context: TriggerContext, url: str) -> None:
        """Ensures that no hook calls `url`."""


def secret_of(workflow_id: str, node: Node) -> Reference:
    """The hook's signing secret. It is generated and stored as a credential, so it is encrypted like any other."""
    return Reference("crypto", id=f"hook{short_digest(workflow_id, node.key)}", name="")
