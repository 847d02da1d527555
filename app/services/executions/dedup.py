"""How the idempotency key of a caller is read, and how it is stored in the log."""

import hashlib
import json
from collections.abc import Mapping

from engine.model.values import Json


def key_in(headers: Mapping[str, str]) -> str:
    """The header's specification quotes the key, and most clients do not."""
    value = headers.get("idempotency-key", "")
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] == '"' else value


def dedup_prefix(key: str) -> str:
    """The key comes first, so the log's index of dedup keys finds a key's executions across all workflows."""
    return f"webhook:{digest(key)}:"


def digest(value: Json) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
