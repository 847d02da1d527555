"""How the idempotency key of a webhook call is stored in the log."""

import hashlib
import json

from engine.model.values import Json


def dedup_prefix(key: str) -> str:
    """The key comes first, so the log's index of dedup keys finds a key's executions across all workflows."""
    return f"webhook:{digest(key)}:"


def digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
