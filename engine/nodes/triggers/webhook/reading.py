"""Where a Webhook node listens, and to whom."""

import re
from ipaddress import ip_network

from engine.context.parameters import choice, field_names, fixed
from engine.http.guard import Network
from engine.inbound.authentication import CREDENTIAL_TYPES
from engine.inbound.guards import Guards, signing_of
from engine.inbound.paths import has_parameters
from engine.model.conversion import shown
from engine.model.credentials import reference_of
from engine.model.errors import NodeError
from engine.model.responses import header_value
from engine.model.settings import WebhookSignature
from engine.model.values import Json
from engine.model.workflow import Node

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD")
_PATH = re.compile(r"[^\x00-\x1f\ud800-\udfff]{1,512}")


def methods_of(node: Node) -> list[str]:
    if not node.parameters.get("multipleMethods"):
        return [choice(node.parameters, "httpMethod", *METHODS)]
    listed = node.parameters.get("httpMethod", ["GET", "POST"])
    listed = listed if isinstance(listed, list) else [listed]
    return [choice({"httpMethod": method}, "httpMethod", *METHODS) for method in listed]


def path_of(node: Node) -> str:
    """One with parameters lies under the node's `webhookId`."""
    path = str(fixed(node.parameters.get("path") or node.webhook_id or "", "path")).strip().strip("/")
    if has_parameters(path):
        if not node.webhook_id or has_parameters(node.webhook_id):
            raise NodeError('a path with :parameters is served under the node\'s "webhookId", so it needs one')
        path = f"{node.webhook_id}/{path}"
    if not _PATH.fullmatch(path):
        raise NodeError(f"the path must have 1 to 512 printable characters, not {shown(path)}")
    return path


def option(node: Node, name: str) -> Json:
    return fixed(node.parameters.get("options", {}).get(name), name)


def condition_of(node: Node) -> Json:
    return node.parameters.get("options", {}).get("onlyRunIf") or None


def guards_of(node: Node, signature: WebhookSignature | None) -> Guards:
    credential_type = CREDENTIAL_TYPES.get(choice(node.parameters, "authentication", "none", *CREDENTIAL_TYPES))
    origins = [header_value("origin", each.rstrip("/")) for each in field_names(option(node, "allowedOrigins"))]
    return Guards(
        networks=[_network(each) for each in field_names(option(node, "ipWhitelist"))],
        refuses_bots=bool(option(node, "ignoreBots")),
        authentication=reference_of(node, credential_type) if credential_type else None,
        signing=signing_of(signature) if signature else None,
        origins=() if "*" in origins else tuple(origins),
    )


def _network(text: str) -> Network:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        raise NodeError(f'"ipWhitelist" holds {shown(text)}, which is neither an address nor a range') from None
