"""Triggers that register a hook: a webhook at a third party, such as GitHub, which then calls them."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from engine.context.node_type import Declared
from engine.context.triggers.context import TriggerContext, short_digest
from engine.inbound.triggers import WebhookTrigger
from engine.model.credentials import Credential, Reference
from engine.model.values import Json, parse_json
from engine.model.workflow import Node

NOTES_FIELD = "hookNotes"


class Registration(NamedTuple):
    url: str
    secret: str
    notes: dict[str, Json]  # the trigger's own, which it changes in place; they are encrypted together with the secret

    @classmethod
    def of(cls, url: str, credential: Credential) -> Self:
        return cls(url, credential.data["hmacSecret"], parse_json(credential.data.get(NOTES_FIELD) or "{}"))


class HookTrigger(WebhookTrigger[Declared], ABC):
    """Either call may be repeated after a crash, so each first looks at what is there. Both raise NodeError."""

    TAKES_TEST_CALLS = False  # made by hand, since the hook itself only ever calls the published version

    @abstractmethod
    def place(self, node: Node) -> Json:
        """Where the hook is registered. While that stays the same, a new version updates the hook in place."""

    @abstractmethod
    async def register(self, context: TriggerContext, registration: Registration) -> None:
        """Ensures that exactly one hook calls the URL, as the node describes it and signed with the secret."""

    @abstractmethod
    async def unregister(self, context: TriggerContext, registration: Registration) -> None:
        """Ensures that no hook calls the URL."""


def secret_of(workflow_id: str, node: Node) -> Reference:
    """The hook's signing secret. It is generated and stored as a credential, so it is encrypted like any other."""
    return Reference("crypto", id=f"hook{short_digest(workflow_id, node.key)}", name="")
