"""A node whose URL is made from its `webhookId` is given one when it is saved without."""

import uuid

from engine.inbound.paths import has_parameters
from engine.model.values import Json
from engine.nodes.ai.chat import ChatTrigger
from engine.nodes.mcp.trigger import McpTrigger
from engine.nodes.packaged.triggers.hooks import is_plain_hook
from engine.nodes.registry import node_types
from engine.nodes.triggers.forms.trigger import FormTrigger
from engine.nodes.triggers.webhook import Webhook
from engine.packages.catalog import installed


def with_webhook_ids(document: Json, earlier: Json = None) -> Json:
    """Random, since the URL may be its only secret. A node keeps the one it has in `earlier`, so its URL lasts."""
    if not any(map(_lacks_one, document["nodes"])):
        return document
    taken = {node.get("webhookId") for node in document["nodes"]}
    spare = [node for node in (earlier or {}).get("nodes", ()) if node.get("webhookId") not in {None, "", *taken}]
    nodes = [{**node, "webhookId": _take(spare, node)} if _lacks_one(node) else node for node in document["nodes"]]
    return {**document, "nodes": nodes}


def _lacks_one(node: Json) -> bool:
    if node.get("webhookId"):
        return False
    if node.get("type") not in (Webhook.TYPE, FormTrigger.TYPE, ChatTrigger.TYPE, McpTrigger.TYPE):
        return _may_be_packaged_hook(str(node.get("type")))
    parameters = node.get("parameters") or {}
    options = parameters.get("options")
    path = parameters.get("path") or (options.get("path") if isinstance(options, dict) else None)
    return not path or has_parameters(str(path))


def _may_be_packaged_hook(type_name: str) -> bool:
    """Its package may be installed later."""
    if type_name in node_types():
        return False
    packaged = installed().node_types.get(type_name)
    return any(map(is_plain_hook, packaged.versions)) if packaged else type_name.endswith("Trigger")


def _take(spare: list[Json], node: Json) -> str:
    for field in ("id", "name"):
        for place, other in enumerate(spare):
            if node.get(field) and node[field] == other.get(field):
                return str(spare.pop(place)["webhookId"])
    return str(uuid.uuid4())
