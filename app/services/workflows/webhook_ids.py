"""A node whose URL is made from its `webhookId` is given one when it is saved without."""

import uuid

from engine.inbound.paths import has_parameters
from engine.model.values import Json
from engine.nodes.triggers.forms.trigger import FormTrigger
from engine.nodes.triggers.webhook import Webhook


def with_webhook_ids(document: Json, earlier: Json = None) -> Json:
    """Random, since the URL may be its only secret. A node keeps the one it has in `earlier`, so its URL lasts."""
    if not any(map(_lacks_one, document["nodes"])):
        return document
    taken = {node.get("webhookId") for node in document["nodes"]}
    spare = [node for node in (earlier or {}).get("nodes", ()) if node.get("webhookId") not in {None, "", *taken}]
    nodes = [{**node, "webhookId": _take(spare, node)} if _lacks_one(node) else node for node in document["nodes"]]
    return {**document, "nodes": nodes}


def _lacks_one(node: Json) -> bool:
    if node.get("type") not in (Webhook.TYPE, FormTrigger.TYPE) or node.get("webhookId"):
        return False
    parameters = node.get("parameters") or {}
    options = parameters.get("options")
    path = parameters.get("path") or (options.get("path") if isinstance(options, dict) else None)
    return not path or has_parameters(str(path))


def _take(spare: list[Json], node: Json) -> str:
    for field in ("id", "name"):
        for place, other in enumerate(spare):
            if node.get(field) and node[field] == other.get(field):
                return str(spare.pop(place)["webhookId"])
    return str(uuid.uuid4())
