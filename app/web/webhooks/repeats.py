"""Tells a repeat of a call from a new one. The key becomes the dedup key of the execution's first event.

A repeat's credentials are compared with those in the stored request, so no digest of a credential is kept.
"""

from typing import NamedTuple

from app.services.executions.dedup import dedup_prefix, digest, key_in
from app.web.webhooks.call import Call
from app.web.webhooks.routes import Target
from engine.inbound.errors import CallRefused
from engine.inbound.receiver import Accepted, WebhookRequest
from engine.model.values import Item, Json

_DERIVED_FROM_A_FILE = ("fileSize", "fileType", "bytes")  # stored fingerprints lack these


class Identity(NamedTuple):
    dedup_key: str
    fingerprint: str  # of what was asked for


def identity_of(target: Target, call: Call, request: WebhookRequest, accepted: Accepted) -> Identity | None:
    if not (key := accepted.key or key_in(call.headers)):
        return None
    scope = f"{target.published.workflow.id}:{digest([*target.route, _holder(request)])}"
    return Identity(dedup_prefix(key) + scope, _fingerprint(request, accepted))


def resume_prefix(key: str, method: str, suffix: str) -> str:
    """With which the id of a call to a resume URL begins."""
    return digest([key, method, suffix])


def resume_id(prefix: str, request: WebhookRequest, accepted: Accepted) -> str:
    return prefix + digest([_holder(request), _fingerprint(request, accepted)])


def key_misused(execution_id: str) -> CallRefused:
    message = "This key has been used for a call with another body, path or query."
    return CallRefused(422, message, {"x-execution-id": execution_id})


def key_of_another() -> CallRefused:
    """A renewed token cannot be told from another caller's, so neither the answer nor a new execution is safe."""
    message = "This key has been used for a call with other credentials. That call stands, and this one starts nothing."
    return CallRefused(422, message)


def _holder(request: WebhookRequest) -> Json:
    """The holder of one token must not be given the answer to another's call."""
    return request.claims and [request.claims.get("iss"), request.claims.get("sub")]


def _fingerprint(request: WebhookRequest, accepted: Accepted) -> str:
    """Of parsed values, because a client that tries again may order its keys or choose its multipart boundary anew."""
    items = [
        (accepted.content or item["json"].get("body"), _files_of(item)) for items in accepted.outputs for item in items
    ]
    return digest([request.path, request.query, items])


def _files_of(item: Item) -> Json:
    return item.get("binary") and {
        name: {field: value for field, value in file.items() if field not in _DERIVED_FROM_A_FILE}
        for name, file in item["binary"].items()
    }
