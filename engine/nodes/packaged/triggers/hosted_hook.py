"""One packaged hook, and what is kept of it. Its static data holds signing secrets, so it is in the encrypted notes."""

import re

from engine.context.triggers.context import TriggerContext, short_digest
from engine.hosting.gateway import Gateway
from engine.inbound.hooks import Registration
from engine.model.errors import NodeError
from engine.model.values import Json
from engine.model.workflow import Node
from engine.nodes.packaged.triggers.tasks import NO_STATIC_DATA, perform_for

_WEBHOOK_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")
_SECRET_IS_ITS_ID = "n8n-nodes-base.telegramTrigger"  # which anyone who may read the workflow would know


def webhook_id_of(node: Node) -> str:
    """Saving gives a node one, unless its type is also one of ours."""
    if not _WEBHOOK_ID.fullmatch(webhook_id := node.webhook_id or node.id or short_digest(node.key)):
        raise NodeError('its "webhookId" must be of letters, digits, - and _, since its URL is made from it')
    return webhook_id


def place_of(node: Node) -> str:
    credentials = {name: (each or {}).get("id") or each for name, each in node.credentials.items()}
    return short_digest(node.type_version, node.parameters, credentials, node.webhook_id)


class HostedHook:
    """A hook and the one that replaces it may both exist for a while, so the notes have a part for each."""

    def __init__(self, context: TriggerContext, registration: Registration) -> None:
        self.node, self.url = context.node, registration.url
        self._context = context
        self._secret, self._notes = registration.secret, registration.notes
        self._place = place_of(context.node)

    @property
    def is_registered(self) -> bool:
        return bool(self._notes.get(self._place, {}).get("is_registered"))

    @is_registered.setter
    def is_registered(self, value: bool) -> None:
        self._notes.setdefault(self._place, {})["is_registered"] = value

    @property
    def static_data(self) -> Json:
        return self._notes.get(self._place, {}).get("data", NO_STATIC_DATA)

    @static_data.setter
    def static_data(self, value: Json) -> None:
        self._notes.setdefault(self._place, {})["data"] = value

    @property
    def own_headers(self) -> dict[str, str]:
        """Those that the node asks of every call, even before it is registered."""
        token = f"{self._context.workflow.id}_{self._secret}"
        return {"x-telegram-bot-api-secret-token": token} if self.node.type == _SECRET_IS_ITS_ID else {}

    def forget(self) -> None:
        self._notes.pop(self._place, None)

    async def perform(self, gateway: Gateway, start: dict[str, Json]) -> Json:
        gateway.secrets.add_named({"secret": self._secret, "data": self.static_data})
        own_id = {"id": self._secret} if self.node.type == _SECRET_IS_ITS_ID else {}
        webhook_id = webhook_id_of(self.node)
        return await perform_for(self._context, gateway, start, self.static_data, webhookId=webhook_id, **own_id)
